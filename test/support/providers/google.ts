// The Gemini API.
import { everyCallIsAnswered, geminiSchemas } from "./rules.ts";
import { data, type Format, splitMessage, textOf, USAGE } from "./wire.ts";

const STATUSES = { 400: "INVALID_ARGUMENT", 429: "RESOURCE_EXHAUSTED" };

const chunk = (parts, finishReason = undefined, usageMetadata = undefined) =>
  data({ candidates: [{ content: { role: "model", parts }, finishReason }], usageMetadata });

export const google: Format = {
  path: /:streamGenerateContent$/,
  messages: ({ systemInstruction, contents }) => [
    ...(systemInstruction ? [{ role: "system", content: textOf({ content: systemInstruction.parts }) }] : []),
    ...contents.flatMap(({ role, parts }) =>
      splitMessage(
        role === "model" ? "assistant" : role,
        parts.filter(({ thought }) => !thought),
        ({ functionCall }) => functionCall?.id,
        ({ functionResponse: result }) =>
          result && { answers: result.id, content: result.response.output ?? result.response.error },
      ),
    ),
  ],
  declarations: ({ tools = [] }) =>
    tools
      .flatMap(({ functionDeclarations }) => functionDeclarations)
      .map(({ name, parametersJsonSchema }) => ({ name, schema: parametersJsonSchema })),
  cacheable: ({ systemInstruction, tools, toolConfig, contents }) => [
    systemInstruction,
    tools,
    toolConfig,
    ...contents,
  ],
  thinks: ({ generationConfig }) => generationConfig?.thinkingConfig?.includeThoughts === true,
  rules: [everyCallIsAnswered, geminiSchemas],
  error: (code, message) => ({ body: { error: { code, message, status: STATUSES[code] ?? "INTERNAL" } } }),
  async *stream({ id, thinking, text, calls, finish }) {
    if (thinking) yield chunk([{ thought: true, text: thinking }]);
    for await (const piece of text) yield chunk([{ text: piece }]);
    yield chunk(
      calls.map((functionCall) => ({ functionCall, thoughtSignature: btoa(id) })),
      finish === "length" ? "MAX_TOKENS" : "STOP",
      {
        promptTokenCount: USAGE.input,
        candidatesTokenCount: USAGE.output,
        totalTokenCount: USAGE.input + USAGE.output,
      },
    );
  },
};
