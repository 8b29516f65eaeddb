import { spawnSync } from "node:child_process";
import { tmpdir } from "node:os";
import * as Effect from "effect/Effect";
import { expect, it } from "vitest";
import { run } from "../../src/layers/worktrees/system.ts";

const sh = (script, input) => Effect.runPromise(run("sh", ["-c", script], { cwd: tmpdir(), input }));

it("gives a program its input and Pi's variables, and gives back its bytes", async () => {
  const bytes = Buffer.from(Array.from({ length: 2 ** 20 }, (_, at) => at % 256));
  expect((await sh("cat", bytes)).output.equals(bytes)).toBe(true);
  expect(String((await sh('printf %s "$PATH"')).output)).toBe(process.env.PATH);
  await expect(Effect.runPromise(run("no-such-program", [], { cwd: tmpdir() }))).rejects.toThrow("ENOENT");
});

it("tells the log which git command failed, and none of its arguments", async () => {
  const failing = run("git", ["-c", "a.b=c", "merge-file", "--secret"], { cwd: tmpdir() });
  expect((await Effect.runPromise(Effect.flip(failing))).cause.code).toBe("git merge-file ended with 129");
});

it("a program whose helper dies has failed, and the next one gets a new helper", async () => {
  const helper = Number((await sh("echo $PPID")).output);
  expect(helper).not.toBe(process.pid);
  await expect(sh(`kill -9 ${helper}`)).rejects.toThrow("the process that starts it has ended");
  expect(Number((await sh("echo $PPID")).output)).not.toBe(helper);
});

it.each([
  ["Pi", "$PI"],
  ["its helper", "$PPID"],
])("a program does not go on after %s has been killed", async (_, victim) => {
  const pi = `const { run } = await import("${import.meta.resolve("../../src/layers/worktrees/system.ts")}");
    const { runPromiseExit } = await import("${import.meta.resolve("effect/Effect")}");
    await runPromiseExit(run("sh", ["-c", process.argv[1]], { env: { ...process.env, PI: process.pid } }));`;
  const mark = `300.${process.pid}`;
  // The input ends only after the helper has reported the start.
  spawnSync(process.execPath, ["-e", pi, `cat; kill -9 ${victim}; exec sleep ${mark}`]);
  await expect.poll(async () => String((await sh("ps -eo args")).output)).not.toContain(`sleep ${mark}`);
});
