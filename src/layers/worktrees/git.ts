// Runs git so that no hook, signing prompt or missing identity stands between the work and its branch.

import { devNull } from "node:os";
import { resolve } from "node:path";
import * as Effect from "effect/Effect";
import type { Variables } from "../../services/support/worktrees.ts";
import { type Exited, run, type Step } from "./system.ts";

/** Set when Pi runs under a git hook. They would aim our commands at the user's own index. */
const REPOSITORY_VARIABLES = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|OBJECT_DIRECTORY)$/;
const STAND_IN_IDENTITY = ["-c", "user.name=Pi subagent", "-c", "user.email=subagent@pi.invalid"];

const ALWAYS = [
  `core.hooksPath=${devNull}`,
  // From git 2.54, configuration can define hooks too. These are the events that our commands cause.
  ...["reference-transaction", "post-index-change", "post-checkout"].map((event) => `hook.${event}.enabled=false`),
  "core.fsmonitor=",
  "core.ignoreStat=false",
  "core.quotePath=false",
  "core.safecrlf=false",
  "core.splitIndex=false",
  "submodule.recurse=false",
].flatMap((setting) => ["-c", setting]);

export const environment = (): NodeJS.ProcessEnv =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLES.test(name)));

/** A file name as git has it, one character for each byte, because names need not be valid UTF-8. */
export type RawName = string;
export const readable = (name: RawName): string => Buffer.from(name, "latin1").toString();
export const rawName = (name: string): RawName => Buffer.from(name).toString("latin1");
export const onDisk = (root: string, name: RawName): Buffer => Buffer.from(`${rawName(root)}/${name}`, "latin1");

export const recordsIn = (output: Buffer): RawName[] => output.toString("latin1").split("\0").slice(0, -1);

/** `a/b/c` gives `a` and `a/b`. */
export const parentsOf = (name: string): string[] =>
  [...name.matchAll(/\/(?!$)/g)].map(({ index }) => name.slice(0, index));

export class Git {
  readonly cwd: string;
  private readonly env: Variables;

  constructor(cwd: string, env: Variables = {}) {
    this.cwd = cwd;
    this.env = env;
  }

  with(env: Variables): Git {
    return new Git(this.cwd, { ...this.env, ...env });
  }

  /** The same repository with another folder as its files. Only for one whose `GIT_DIR` is given. */
  at(folder: string): Git {
    return new Git(folder, { ...this.env, GIT_WORK_TREE: folder });
  }

  /** Text as input has one character for each byte. */
  run(args: ReadonlyArray<string>, given: Buffer | string = "", highestAnswer = 0): Step<Exited> {
    const env = { ...environment(), GIT_OPTIONAL_LOCKS: "0", ...this.env };
    const input = typeof given === "string" ? Buffer.from(given, "latin1") : given;
    return run("git", [...ALWAYS, ...args], { cwd: this.cwd, env, input, highestAnswer });
  }

  text(args: ReadonlyArray<string>, input?: Buffer | string, highestAnswer?: number): Step<string> {
    return Effect.map(this.run(args, input, highestAnswer), ({ output }) => output.toString().replace(/\n$/, ""));
  }

  lines(args: ReadonlyArray<string>, input?: string): Step<string[]> {
    return Effect.map(this.text(args, input), (text) => text.split("\n").filter(Boolean));
  }

  /** The records of a command that takes `-z`. It gets `given` in the same form, and is not run for an empty list. */
  records(
    [command = "", ...args]: ReadonlyArray<string>,
    given?: ReadonlyArray<RawName>,
    highestAnswer?: number,
  ): Step<RawName[]> {
    if (given?.length === 0) return Effect.succeed([]);
    const answer = this.run([command, "-z", ...args], given?.map((record) => `${record}\0`).join(""), highestAnswer);
    return Effect.map(answer, ({ output }) => recordsIn(output));
  }

  /** The commit that a revision names, or an empty string. */
  find(revision: string): Step<string> {
    return this.text(["rev-parse", "--quiet", "--verify", `${revision}^{commit}`], "", 1);
  }

  /** Each file's value of an attribute: `set`, `unset`, `unspecified` or a word. */
  attribute(attribute: string, names: ReadonlyArray<RawName>): Step<Map<RawName, string>> {
    return Effect.map(
      this.records(["check-attr", "--stdin", attribute], names),
      (records) => new Map(names.map((name, index) => [name, records[index * 3 + 2] ?? "unspecified"])),
    );
  }

  /** A commit of the index on top of `parent`, or `parent` itself if that would change nothing. */
  commitIndex(parent: string, message: string): Step<string> {
    return Effect.gen({ self: this }, function* () {
      const tree = yield* this.text(["write-tree"]);
      if (tree === (yield* this.text(["rev-parse", `${parent}^{tree}`]))) return parent;
      const args = ["commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, tree];
      return yield* Effect.catch(this.text(args), () => this.text([...STAND_IN_IDENTITY, ...args]));
    });
  }
}

/** The root of the checkout that a folder is in, and the way down from there. */
export const locate = (cwd: string): Step<{ readonly root: string; readonly prefix: string }> =>
  Effect.map(new Git(cwd).lines(["rev-parse", "--show-toplevel", "--show-prefix"]), ([root = "", prefix = ""]) => ({
    root: resolve(root),
    prefix,
  }));
