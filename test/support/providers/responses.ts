// OpenAI's Responses API, which Codex speaks too.
import { everyCallIsAnswered, openAiStrictSchemas } from "./rules.ts";
import { event, type Format, textOf, USAGE } from "./wire.ts";

/** The API cannot take a tool away in place, so Pi says it in words. */
const REMOVAL_NOTICE = /The following tools are no longer available\. Do not call them:((?:\n- .+)+)/;

function messagesOf(item) {
  if (item.type === "function_call") return [{ role: "assistant", content: "", calls: [item.call_id] }];
  if (item.type === "function_call_output") {
    return [{ role: "tool", content: textOf({ content: item.output }), answers: item.call_id }];
  }
  return item.content ? [{ role: item.role === "developer" ? "system" : item.role, content: textOf(item) }] : [];
}

export const responses: Format = {
  path: /\/responses$/,
  messages: ({ input }) => input.flatMap(messagesOf),
  declarations(body) {
    const current = new Map();
    for (const item of [body, ...body.input]) {
      for (const tool of item.tools ?? []) current.set(tool.name, tool);
      const removed = item.role === "developer" ? textOf(item).match(REMOVAL_NOTICE)?.[1] : undefined;
      for (const name of removed?.split("\n- ") ?? []) current.delete(name);
    }
    return [...current.values()].map(({ name, parameters = {}, strict }) => ({ name, schema: parameters, strict }));
  },
  cacheable: ({ reasoning, tools, input }) => [reasoning?.effort, tools, ...input],
  thinks: ({ reasoning }) => reasoning?.effort !== "none",
  rules: [everyCallIsAnswered, openAiStrictSchemas],
  error: (status, message) => ({
    body: { error: { message, ...(status === 400 && { type: "invalid_request_error" }) } },
  }),
  async *stream({ id, thinking, text, calls, finish }) {
    let output_index = 0;
    const added = (item) => event("response.output_item.added", { output_index, item });
    const done = (item) => event("response.output_item.done", { output_index: output_index++, item });

    yield event("response.created", { response: { id } });
    if (thinking) {
      const summary = [{ type: "summary_text", text: thinking }];
      const item = { type: "reasoning", id: `rs_${id}`, summary, encrypted_content: btoa(id) };
      yield added(item) + done(item);
    }
    const message = { type: "message", id: `msg_${id}`, role: "assistant" };
    const pieces = [];
    for await (const delta of text) {
      if (pieces.push(delta) === 1) yield added(message);
      yield event("response.output_text.delta", { output_index, delta });
    }
    if (pieces.length > 0) yield done({ ...message, content: [{ type: "output_text", text: pieces.join("") }] });
    for (const { id, name, args } of calls) {
      const item = { type: "function_call", id: `fc_${id}`, call_id: id, name };
      yield added(item) + done({ ...item, arguments: JSON.stringify(args) });
    }
    const usage = { input_tokens: USAGE.input, output_tokens: USAGE.output, total_tokens: USAGE.input + USAGE.output };
    const end =
      finish === "length"
        ? { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } }
        : { status: "completed" };
    yield event(`response.${end.status}`, { response: { id, usage, ...end } });
  },
};
