import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import { clip } from "../rules/text.ts";
import { type Refusal, refuse } from "./errors.ts";
import { ContextMode, Thinking } from "./record.ts";

export const LIMITS = { fileBytes: 1_048_576, batch: 256, queued: 1000 } as const;

export const Count = Schema.Int.check(Schema.isGreaterThanOrEqualTo(1));

export const option = <S extends Schema.Top>(schema: S, description: string): Schema.optionalKey<S["Rebuild"]> =>
  Schema.optionalKey(schema.annotate({ description }));

// The descriptions go into every request of the parent, under a byte budget that a test holds.
export const SpawnOptions = Schema.Struct({
  label: Schema.optionalKey(Schema.String),
  agent: Schema.optionalKey(Schema.String),
  context: option(ContextMode, "fork: also sees this conversation"),
  model: Schema.optionalKey(Schema.String),
  thinking: Schema.optionalKey(Thinking),
  tools: option(Schema.String, "none, read-only (default), read-only-with-safe-bash, full-tools or a user profile"),
  cwd: Schema.optionalKey(Schema.String),
  wake: option(Schema.Boolean, "Get a turn when it ends. Set whenever you would promise to report back"),
  timeoutMs: Schema.optionalKey(Schema.Natural),
  maxTurns: Schema.optionalKey(Count),
  worktree: option(Schema.Boolean, "Work in a git worktree of HEAD; changes land on a branch"),
  outputSchema: option(Schema.Record(Schema.String, Schema.Unknown), "JSON Schema of a typed result"),
});
export type SpawnOptions = typeof SpawnOptions.Type;

export const SpawnRequest = Schema.Struct({
  prompt: Schema.String.annotate({ description: "The whole task, and what to report" }),
  ...SpawnOptions.fields,
});
export type SpawnRequest = typeof SpawnRequest.Type;

/** Decodes the arguments of a call. Models often send `null` for an option that they mean to leave out. */
export const decodeCall = <Fields extends Readonly<Record<string, Schema.Codec<unknown>>>>(
  schema: Schema.Struct<Fields> & Schema.Decoder<unknown>,
  input: unknown,
): Effect.Effect<Schema.Struct<Fields>["Type"], Refusal> => {
  const given = Predicate.isObject(input) ? Object.entries(input).filter(([, value]) => value != null) : undefined;
  const unknown = given?.find(([key]) => !Object.hasOwn(schema.fields, key));
  if (unknown) {
    return Effect.fail(
      refuse(`Unknown parameter "${clip(unknown[0], 40)}". Valid: ${Object.keys(schema.fields).join(", ")}.`),
    );
  }
  return Schema.decodeUnknownEffect(schema)(given ? Object.fromEntries(given) : input).pipe(
    Effect.mapError((error) => refuse(clip(error.message, 400))),
  );
};
