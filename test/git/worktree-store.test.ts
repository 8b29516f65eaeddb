import { copyFileSync, linkSync, readFileSync, writeFileSync } from "node:fs";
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
