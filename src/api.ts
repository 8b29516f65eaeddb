// For other extensions: the channels on `pi.events`, and what travels on them.

import type { Outcome, Status } from "./services/schemas/record.ts";
import type { Accepted } from "./services/schemas/replies.ts";
import type { SpawnRequest } from "./services/schemas/request.ts";
import type { Milestone } from "./services/schemas/stored.ts";

export type { Accepted, Milestone, Outcome, SpawnRequest, Status };

export type SpawnReply = ({ readonly ok: true } & Accepted) | { readonly ok: false; readonly error: string };

export interface SpawnEvent {
  readonly request: SpawnRequest;
  readonly reply?: (reply: SpawnReply) => void;
}

export interface Channels {
  /** Emitted when a subagent is accepted, and when it ends. */
  "subagent:milestone": Milestone;
  /** Emit this to start a subagent. */
  "subagent:spawn": SpawnEvent;
}
