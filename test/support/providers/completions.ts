// OpenAI's chat protocol, as local servers speak it: they accept anything.
import { data, type Format, USAGE } from "./wire.ts";

const chunk = (delta, finish_reason = null, usage = undefined) =>
  data({ id: "scripted", choices: [{ index: 0, delta, finish_reason }], usage });

export const completions: Format = {
  path: /\/chat\/completions$/,
  messages: (body) => body.messages,
  declarations: ({ tools = [] }) => tools.map(({ function: { name, parameters } }) => ({ name, schema: parameters })),
  cacheable: ({ tools, messages }) => [tools, ...messages],
  rules: [],
  error: (_status, message) => ({ body: { error: { message } } }),
  async *stream({ thinking, text, calls, finish }) {
    if (thinking) yield chunk({ reasoning_content: thinking });
    for await (const content of text) yield chunk({ content });
    for (const [index, { id, name, args }] of calls.entries()) {
      yield chunk({
        tool_calls: [{ index, id, type: "function", function: { name, arguments: JSON.stringify(args) } }],
      });
    }
    const usage = { prompt_tokens: USAGE.input, completion_tokens: USAGE.output };
    yield chunk({}, finish ?? (calls.length > 0 ? "tool_calls" : "stop"), usage);
    yield "data: [DONE]\n\n";
  },
};
