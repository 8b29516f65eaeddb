// The user's word on which extensions are redactors. Each is asked about once, and the answer is kept in a file.

import { existsSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { oneLine } from "../../services/rules/text.ts";
import type { Observer } from "../../services/runner.ts";
import { ChildError, messageOf } from "../../services/schemas/errors.ts";
import { readText } from "../system/files.ts";

/** By the path of an extension. */
const Answers = Schema.Record(Schema.String, Schema.Boolean);
type Answers = typeof Answers.Type;

const YES = "Yes: have it check what subagents read";
const NO = "No: their own copies of it are enough";

const file = (): string => join(getAgentDir(), "subagent-redactors.json");
const decode = Schema.decodeUnknownSync(Answers);
const stored = (): Answers => (existsSync(file()) ? decode(JSON.parse(readText(file()).trim() || "{}")) : {});

/** Those that hold until Pi quits, because the user gave none or it could not be stored. */
const unstored: Record<string, boolean> = {};
/** Each child that waits shows the question, and one answer serves them all. */
const open = new Map<string, Deferred.Deferred<void>>();

export const readAnswers: Effect.Effect<Answers, ChildError> = Effect.try({
  try: () => ({ ...unstored, ...stored() }),
  catch: (cause) => new ChildError({ message: `${file()} cannot be read: ${oneLine(messageOf(cause))}`, cause }),
});

function store(path: string, isRedactor: boolean): void {
  const draft = `${file()}.${process.pid}`;
  writeFileSync(draft, `${JSON.stringify({ ...stored(), [path]: isRedactor }, null, 2)}\n`);
  renameSync(draft, file());
  delete unstored[path];
}

/** Without an answer it counts as a redactor, because a secret that has gone to a model cannot be taken back. */
export const askAbout = Effect.fnUntraced(function* (path: string, name: string, observer: Observer) {
  if (path in (yield* readAnswers)) return;
  const answered = open.getOrInsertComputed(path, () => Deferred.makeUnsafe());
  const title = `Does the extension ${name} hide secrets from the model? Subagents have their own copies of it, which may know less than yours. You are asked once.`;
  const asking = Effect.gen(function* () {
    const choice = yield* observer.ask({ method: "select", title, options: [YES, NO] });
    unstored[path] = choice !== NO;
    if (choice === YES || choice === NO)
      yield* Effect.try(() => store(path, choice === YES)).pipe(Effect.catch(Effect.logError));
    open.delete(path);
    yield* Deferred.succeed(answered, undefined);
  });
  yield* Effect.raceFirst(Deferred.await(answered), asking);
});
