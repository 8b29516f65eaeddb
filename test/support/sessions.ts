// Moving a real Pi between sessions and branches, and looking at what it has then.
import { readFileSync } from "node:fs";
import { gate } from "./model.ts";

/** Each record as `[id, state, unread]`, in the order of `subagent_list`. It costs a turn. */
export const listed = async (pi) =>
  (await pi.tool("subagent_list")).subagents.map(({ id, state, unread }) => [id, state, unread]);

export const lastRequest = (pi) => pi.model.parentRequests().at(-1);

/** The ids in the notices that the user was shown. */
export const noticed = (pi) => pi.entries("subagent_notice").flatMap(({ outcomes }) => outcomes.map(({ id }) => id));

/** Throws if a line is not whole. */
export const entriesIn = (file) => readFileSync(file, "utf8").trimEnd().split("\n").map(JSON.parse);

export const entryOfPrompt = async (pi, prompt) =>
  (await pi.request("get_fork_messages")).messages.find(({ text }) => text === prompt).entryId;

/** Spawns a child that answers "SECRET", and gives a function that lets it finish. */
export async function heldChild(pi, options) {
  const held = gate();
  const id = await pi.spawn(
    pi.model.on(`Held ${pi.pid}-${pi.events.length}`, { text: "SECRET", after: held }),
    options,
  );
  return async () => {
    held.open();
    await pi.ended(id);
  };
}

/** Sends a request that would leave active children behind, and answers the question about them. */
export async function leave(pi, confirmed, type = "new_session", fields = {}) {
  const asked = pi.next(({ method }) => method === "confirm");
  const left = pi.request(type, fields);
  pi.write({ type: "extension_ui_response", id: (await asked).id, confirmed });
  return left;
}
