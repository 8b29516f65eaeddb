import { copyFileSync, linkSync, readFileSync, writeFileSync } from "node:fs";
import * as Effect from "effect/Effect";
import { expect, it, vi } from "vitest";
import { read, repository } from "../support/repository.ts";

vi.mock("node:fs", async (original) => {
  const real = await original();
  return { ...real, copyFileSync: vi.fn(real.copyFileSync), linkSync: vi.fn(real.linkSync) };
});

it("a continuation that is cut short while its snapshot is stored does not spoil the next one", async () => {
  const repo = repository();
  const { work } = await repo.child("echo work > result");
  repo.sh("echo draft > new");
  vi.mocked(linkSync).mockImplementation(() => {
    throw new Error("This file system has no hard links");
  });
  vi.mocked(copyFileSync).mockImplementation((from, to) => {
    const isCut = /objects.\w\w.\w+$/.test(from);
    writeFileSync(to, readFileSync(from).subarray(0, isCut ? 5 : undefined));
    if (isCut) throw new Error("Cut short");
  });
  await expect(repo.plan({ earlier: work })).rejects.toThrow("Cut short");
  vi.mocked(copyFileSync).mockReset();
  const { path } = await repo.open({ earlier: work });
  expect([read(path, "new"), read(path, "result")]).toEqual(["draft\n", "work\n"]);
});

it("work that is on record when Pi is killed, but whose snapshot was not kept, is saved and can go on", async () => {
  const repo = repository({}, "echo draft > new");
  const cutShort = async (earlier) =>
    repo.save(await Effect.runPromise(Effect.scoped(repo.service.plan(repo.root, earlier))));
  const first = await cutShort(null);
  expect([first.work.state, repo.left()]).toEqual(["unchanged", []]);
  const { work } = await repo.child("echo work > result", { earlier: first.work });
  repo.sh("echo more >> new");
  const next = await repo.child("echo more >> result", { earlier: (await cutShort(work)).work });
  await repo.apply(next.work);
  expect([read(repo.root, "new"), read(repo.root, "result")]).toEqual(["draft\nmore\n", "work\nmore\n"]);
});
