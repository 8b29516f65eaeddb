// Processes and files as effects. Nothing here blocks, because it runs on the thread that draws Pi's screen.

import type { SpawnOptions } from "node:child_process";
import { closeSync, lstatSync, openSync, type PathLike, type Stats } from "node:fs";
import { rm } from "node:fs/promises";
import { setImmediate } from "node:timers/promises";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { field } from "../../services/rules/field.ts";
import { attempt, ChildError, messageOf } from "../../services/schemas/errors.ts";
import { endWindowsTrees } from "../system/processes/windows.ts";
import { type Launch, launch } from "./launcher.ts";

export type Step<A> = Effect.Effect<A, ChildError>;

export const WINDOWS = process.platform === "win32";
const KILL_AFTER_MS = 1000;
const BATCH_MS = 4;

/** Links are not followed. */
export const statOf = (path: PathLike): Stats | undefined => {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (field(error, "code") === "ENOTDIR") return undefined;
    throw error;
  }
};

/** Whether a step worked. For steps that tidy up, and for those that have another way. */
export const tried = (step: () => void): boolean => Result.isSuccess(Result.try(step));

/** Only a file or a folder that is closed to some is opened to find out. */
export const isReadable = (path: PathLike, stats: Stats): boolean =>
  (stats.isFile() || stats.isDirectory()) && ((stats.mode & 0o004) > 0 || tried(() => closeSync(openSync(path, "r"))));

export const remove = (path: PathLike): Step<void> => attempt(() => rm(path, { recursive: true, force: true }));

/** Node's synchronous calls are several times as fast as its others. In small batches they leave Pi's screen smooth. */
export const inBatches = <A, B>(items: ReadonlyArray<A>, each: (item: A) => B): Step<B[]> =>
  attempt(async (signal) => {
    const results: B[] = [];
    let pauseAt = performance.now() + BATCH_MS;
    for (const item of items) {
      results.push(each(item));
      if (performance.now() > pauseAt)
        pauseAt = await setImmediate(0, { signal }).then(() => performance.now() + BATCH_MS);
    }
    return results;
  });

export const fault = (message: string): ChildError => new ChildError({ message });

function signalGroup(pid: number | undefined, signal: NodeJS.Signals): void {
  if (pid === undefined) return;
  try {
    if (WINDOWS) void endWindowsTrees([pid]);
    else process.kill(-pid, signal);
  } catch {
    // The group has ended already.
  }
}

/** The log leaves messages out, since they may quote a file. It has an error's `code`, so that says what failed. */
function loggable(program: string, args: ReadonlyArray<string>, ending: number | string | null): Error {
  const command = program === "git" ? `git ${args.find((arg) => /^[a-z][a-z-]*$/.test(arg))}` : "a command";
  return Object.assign(new Error(), { code: `${command} ended with ${ending}` });
}

interface RunOptions extends Pick<SpawnOptions, "cwd" | "env" | "shell"> {
  readonly input?: Buffer | undefined;
  readonly outlasts?: Launch["outlasts"];
  /** The exit codes up to this one are answers and not failures. */
  readonly highestAnswer?: number | undefined;
}

export interface Exited {
  readonly code: number;
  readonly output: Buffer;
  readonly warnings: string;
}

/**
 * Gives a program's output, or fails with the end of its complaint. A shell command is run only for its effect, so
 * both of its streams count as complaint. Interruption ends the program and all that it started, and waits for that.
 */
export const run = (
  program: string,
  args: ReadonlyArray<string>,
  { input, highestAnswer = 0, outlasts = false, ...options }: RunOptions,
): Step<Exited> =>
  Effect.callback<Exited, ChildError>((resume) => {
    const fail = (message: string, cause?: unknown): void => resume(Effect.fail(new ChildError({ message, cause })));
    const [started, exited] = [Promise.withResolvers<number | undefined>(), Promise.withResolvers<void>()];
    const request = {
      program,
      args,
      input,
      outlasts,
      options: { env: { ...process.env }, ...options, detached: !WINDOWS, windowsHide: true },
    };
    launch(request, (report) => {
      started.resolve(report.type === "started" ? report.pid : undefined);
      if (report.type !== "started") exited.resolve();
      if (report.type === "failed") {
        // If the helper has died, the program may still be running.
        void started.promise.then((pid) => signalGroup(pid, "SIGTERM"));
        fail(`${program} could not be run in ${options.cwd}: ${messageOf(report.error)}`, report.error);
      }
      if (report.type !== "done") return;
      const { code, signal, output, tail } = report;
      if (code !== null && code <= highestAnswer) resume(Effect.succeed({ code, output, warnings: tail }));
      else fail(tail.trim() || `${program} ended with ${code ?? signal}`, loggable(program, args, code ?? signal));
    });

    const send = (signal: NodeJS.Signals): Effect.Effect<void> =>
      Effect.promise(async () => signalGroup(await started.promise, signal));
    const exit = Effect.promise(() => exited.promise);
    // SIGTERM comes first so that git removes its lock files.
    return send("SIGTERM").pipe(
      Effect.andThen(Effect.timeoutOption(Effect.interruptible(exit), KILL_AFTER_MS)),
      Effect.andThen(send("SIGKILL")),
      Effect.andThen(exit),
    );
  });
