// Runs git so that no hook, signing prompt or missing identity stands between the work and its branch.
import { devNull } from "node:os";
import * as Effect from "effect/Effect";
import { run, type Step } from "./system.ts";

/** Set when Pi runs under a git hook. They would aim our commands at the user's own index. */
const REPOSITORY_VARIABLES = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];
const STAND_IN_IDENTITY = ["-c", "user.name=Pi subagent", "-c", "user.email=subagent@pi.invalid"];

const configured = (...settings: string[]): string[] => settings.flatMap((setting) => ["-c", setting]);
const ALWAYS = configured(
  `core.hooksPath=${devNull}`,
  "core.fsmonitor=",
  "core.logAllRefUpdates=true",
  "core.quotePath=false",
  "core.safecrlf=false",
  "submodule.recurse=false",
);
/** A scratch index stands alone and covers every path, whatever kind of index the user has. */
const WITH_SCRATCH_INDEX = configured("core.splitIndex=false", "core.sparseCheckout=false", "core.ignoreStat=false");

export const environment = (): NodeJS.ProcessEnv =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLES.includes(name)));

/** A file name as git has it, one character for each byte, because names need not be valid UTF-8. */
export type RawName = string;
export const readable = (name: RawName): string => Buffer.from(name, "latin1").toString();
export const rawName = (name: string): RawName => Buffer.from(name).toString("latin1");
export const onDisk = (root: string, name: RawName): Buffer => Buffer.from(`${rawName(root)}/${name}`, "latin1");

/** `a/b/c` gives `a`, `a/b` and `a/b/c`. */
export const withParents = (name: string): string[] =>
  name.split("/").map((_, index, parts) => parts.slice(0, index + 1).join("/"));

/** Git in one folder, with that checkout's own index or with a scratch one. */
export class Git {
  readonly cwd: string;
  private readonly index: string | undefined;

  constructor(cwd: string, index?: string) {
    this.cwd = cwd;
    this.index = index;
  }

  /** Input and output have one character for each byte. */
  raw(args: ReadonlyArray<string>, input = ""): Step<string> {
    const env = { ...environment(), GIT_OPTIONAL_LOCKS: "0", GIT_INDEX_FILE: this.index };
    const all = [...ALWAYS, ...(this.index ? WITH_SCRATCH_INDEX : []), ...args];
    return Effect.map(run("git", all, { cwd: this.cwd, env, input: Buffer.from(input, "latin1") }), (output) =>
      output.toString("latin1"),
    );
  }

  text(...args: string[]): Step<string> {
    return Effect.map(this.raw(args), (output) => readable(output).replace(/\n$/, ""));
  }

  lines(...args: string[]): Step<string[]> {
    return Effect.map(this.text(...args), (text) => text.split("\n").filter(Boolean));
  }

  /** The records of a command that takes `-z`. */
  records(command: string, ...args: string[]): Step<RawName[]> {
    return Effect.map(this.raw([command, "-z", ...args]), (output) => output.split("\0").slice(0, -1));
  }

  updateIndex(flags: ReadonlyArray<string>, records: ReadonlyArray<RawName>): Step<unknown> {
    if (records.length === 0) return Effect.void;
    return this.raw(["update-index", "-z", ...flags], `${records.join("\0")}\0`);
  }

  /** The commit that a revision names, if there is one. */
  find(revision: string): Effect.Effect<string | undefined> {
    return Effect.orElseSucceed(this.text("rev-parse", "--verify", `${revision}^{commit}`), () => undefined);
  }

  isAncestor(ancestor: string, commit: string): Effect.Effect<boolean> {
    return Effect.isSuccess(this.text("merge-base", "--is-ancestor", ancestor, commit));
  }

  /** The absolute path of a file in this checkout's git folder. */
  gitPath(name: string): Step<string> {
    return this.text("rev-parse", "--path-format=absolute", "--git-path", name);
  }

  /** A commit of `tree` on top of `parent`, or `parent` itself if that would change nothing. */
  commit(tree: string, parent: string, message: string): Step<string> {
    const args = ["commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, tree];
    return Effect.flatMap(this.text("rev-parse", `${parent}^{tree}`), (before) =>
      before === tree
        ? Effect.succeed(parent)
        : Effect.catch(this.text(...args), () => this.text(...STAND_IN_IDENTITY, ...args)),
    );
  }
}
