import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync } from "node:fs";
import { devNull } from "node:os";
import { basename, join, resolve } from "node:path";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as ChildProcess from "effect/process/ChildProcess";
import { ChildProcessSpawner } from "effect/process/ChildProcessSpawner";
import * as Semaphore from "effect/Semaphore";
import * as Stream from "effect/Stream";
import { Host } from "../../services/host.ts";
import { ChildError, refuse } from "../../services/schemas/errors.ts";
import type { Checkout } from "../../services/schemas/plan.ts";
import type { Subagent } from "../../services/schemas/record.ts";
import { Worktrees } from "../../services/worktrees.ts";

/** Set when Pi runs under a git hook. They would aim our commands at the user's own index. */
const NO_REPOSITORY_VARIABLES = { GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined };
const STAND_IN_IDENTITY = ["-c", "user.name=Pi subagent", "-c", "user.email=subagent@pi.invalid"];

export const worktreesLayer = (folder: string): Layer.Layer<Worktrees, never, Host | ChildProcessSpawner> =>
  Layer.effect(
    Worktrees,
    Effect.gen(function* () {
      const spawner = yield* ChildProcessSpawner;
      const host = yield* Host;
      // Adding or removing a worktree reads all the others, and trips over one that is half made.
      const registry = yield* Semaphore.make(1);

      const git = Effect.fnUntraced(
        function* (cwd: string, ...args: string[]) {
          const env = { ...process.env, ...NO_REPOSITORY_VARIABLES, GIT_OPTIONAL_LOCKS: "0" };
          const command = ChildProcess.make("git", ["-c", `core.hooksPath=${devNull}`, ...args], {
            cwd,
            env,
            stdin: "ignore",
          });
          const handle = yield* spawner.spawn(command);
          const [out, err, code] = yield* Effect.all(
            [
              Stream.mkString(Stream.decodeText(handle.stdout)),
              Stream.mkString(Stream.decodeText(handle.stderr)),
              handle.exitCode,
            ],
            { concurrency: "unbounded" },
          );
          return code === 0
            ? out.replace(/\n$/, "")
            : yield* new ChildError({ message: err.trim() || `git exited with ${code}` });
        },
        Effect.scoped,
        Effect.catchTag(
          "PlatformError",
          (error) => new ChildError({ message: `git could not be run: ${error.message}` }),
        ),
      );

      /** Plumbing commands, so that no hook, template or signing prompt stands between the work and its branch. */
      const commit = Effect.fnUntraced(function* ({ id, label }: Subagent, { path, base }: Checkout) {
        yield* git(path, "add", "--all");
        const tree = yield* git(path, "write-tree");
        const [head = "", headTree] = (yield* git(path, "rev-parse", "HEAD", "HEAD^{tree}")).split("\n");
        const commitTree = ["commit-tree", "--no-gpg-sign", "-p", head, "-m", `${id}: ${label}`, tree];
        const tip =
          tree === headTree
            ? head
            : yield* git(path, ...commitTree).pipe(Effect.catch(() => git(path, ...STAND_IN_IDENTITY, ...commitTree)));
        if (tip === base) return null;
        const branch = `subagent-${id}-${basename(path)}`;
        yield* git(path, "branch", branch, tip);
        return branch;
      });

      /** A repository inside the worktree is committed only as a pointer, so its files exist nowhere else. */
      const requireNoInnerRepository = Effect.fnUntraced(function* ({ path, base }: Checkout) {
        const changes = yield* git(path, "diff-index", "--raw", "--ignore-submodules=none", base);
        if (/^:\d+ 160000 /m.test(changes))
          return yield* new ChildError({ message: "it changed a submodule or made a repository" });
      });

      return Worktrees.of({
        locate: Effect.fn("Worktrees.locate")(
          function* (cwd, revision) {
            const [root = "", prefix = ""] = (yield* git(cwd, "rev-parse", "--show-toplevel", "--show-prefix")).split(
              "\n",
            );
            const base = yield* git(
              cwd,
              "rev-parse",
              "--verify",
              "--quiet",
              "--end-of-options",
              `${revision}^{commit}`,
            ).pipe(Effect.mapError(() => new ChildError({ message: `${revision} is not a commit` })));
            const dirty = (yield* git(cwd, "status", "--porcelain")) !== "";
            const path = join(folder, randomUUID().slice(0, 8));
            return { checkout: { root: resolve(root), base, path, cwd: resolve(path, prefix) }, dirty };
          },
          (effect, cwd) =>
            Effect.mapError(effect, ({ message }) =>
              refuse(`A worktree needs a git repository with a commit. In ${cwd}: ${message}`),
            ),
        ),

        open: (record, checkout, report) => {
          const { root, path, base, cwd } = checkout;
          const add = registry.withPermit(git(root, "worktree", "add", "--detach", path, base)).pipe(
            // The child's folder may hold nothing that git tracks.
            Effect.andThen(Effect.sync(() => void mkdirSync(cwd, { recursive: true }))),
            // Twice, because git locks a worktree while it makes it.
            Effect.onInterrupt(() => Effect.ignore(git(root, "worktree", "remove", "--force", "--force", path))),
          );
          const save = Effect.gen(function* () {
            yield* report({ branch: yield* commit(record, checkout) });
            yield* requireNoInnerRepository(checkout);
            yield* registry.withPermit(git(root, "worktree", "remove", "--force", path));
            yield* report({ worktree: null });
          }).pipe(
            Effect.catch(({ message }) => host.warn(`The worktree of ${record.id} is kept at ${path}: ${message}`)),
          );
          return Effect.acquireRelease(add, () => save, { interruptible: true });
        },

        exists: (path) => Effect.sync(() => existsSync(path)),
      });
    }),
  );
