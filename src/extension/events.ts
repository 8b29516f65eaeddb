import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import type { Channels, SpawnReply } from "../api.ts";
import { messageOf } from "../services/schemas/errors.ts";
import { decodeCall, SpawnRequest } from "../services/schemas/request.ts";
import { spawn } from "./operations/spawn.ts";
import type { CurrentSession } from "./session.ts";

export function acceptSpawnEvents(pi: ExtensionAPI, session: CurrentSession): void {
  async function answer(request: unknown): Promise<SpawnReply> {
    try {
      return { ok: true, ...(await session().run(Effect.flatMap(decodeCall(SpawnRequest, request), spawn))) };
    } catch (error) {
      return { ok: false, error: messageOf(error) };
    }
  }

  // Pi catches what a listener throws, and so what `reply` throws.
  pi.events.on("subagent:spawn" satisfies keyof Channels, async (event) => {
    const { request, reply } = Predicate.isObject(event) ? event : {};
    const answered = await answer(request);
    if (Predicate.isFunction(reply)) reply(answered);
    else if (!answered.ok)
      session().screen.say(`An extension could not start a subagent: ${answered.error}`, "warning");
  });
}
