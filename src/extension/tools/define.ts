import type { ToolDefinition } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import type { App } from "../../layers/app.ts";
import type { Refusal } from "../../services/schemas/errors.ts";
import { decodeCall } from "../../services/schemas/request.ts";
import { toolRenderers } from "../../ui/tool-rows.ts";
import type { CurrentSession } from "../session.ts";
import type { Steered } from "../steering.ts";
import { isJsonObject, validate } from "./validate.ts";

export interface Reply<A> {
  /** What the model sees. */
  readonly text: string;
  /** What a script gets, and what is stored unless `details` is given. */
  readonly data: A;
  readonly details?: A;
}

interface Call {
  readonly steered: Effect.Effect<void>;
  progress(text: string): void;
}

type Fields = Readonly<Record<string, Schema.Codec<unknown>>>;

interface Tool<F extends Fields, A> {
  readonly name: string;
  readonly description: string;
  readonly parameters: Schema.Struct<F> & Schema.Decoder<unknown>;
  /** JSON Schemas to show the model for parameters that `parameters` leaves open. */
  readonly declared?: Readonly<Record<string, object>>;
  readonly output: Schema.Codec<A>;
  run(params: Schema.Struct<F>["Type"], call: Call): Effect.Effect<Reply<A>, Refusal, App>;
}

/** Leaves out `additionalProperties`, which costs bytes in every request. `decodeCall` names unknown keys anyway. */
const jsonSchemaOf = (schema: Schema.Top): object =>
  JSON.parse(JSON.stringify(Schema.toJsonSchemaDocument(schema).schema), (key, value) =>
    key === "additionalProperties" ? undefined : value,
  );

export const defineTool =
  <F extends Fields, A>(tool: Tool<F, A>) =>
  (session: CurrentSession, steered: Steered): ToolDefinition => {
    const parameters = { ...jsonSchemaOf(tool.parameters), ...(tool.declared && { properties: tool.declared }) };
    const declaration = { name: tool.name, description: tool.description, parameters };
    const repair = (args: unknown): unknown =>
      Result.getOrElse(
        Result.try(() => validate(declaration, args)),
        () => args,
      );
    return {
      ...declaration,
      ...toolRenderers(tool.name),
      label: tool.name,
      outputSchema: jsonSchemaOf(tool.output),
      // Pi's own complaint names no valid choices, and repeats all the arguments, however long they are.
      prepareArguments: (args) => Effect.runSync(decodeCall(tool.parameters, repair(args))),
      async execute(_id, args, signal, onUpdate, ctx) {
        const progress = (text: string): void => onUpdate?.({ content: [{ type: "text", text }], details: undefined });
        // Decoded again, because other extensions may change the arguments in between.
        const call = Effect.flatMap(decodeCall(tool.parameters, args), (params) =>
          tool.run(params, { steered: steered(ctx), progress }),
        );
        const { text, data, details = data } = await session().run(call, signal);
        return {
          content: [{ type: "text", text }],
          details,
          ...(isJsonObject(data) ? { structuredContent: data } : {}),
        };
      },
    };
  };
