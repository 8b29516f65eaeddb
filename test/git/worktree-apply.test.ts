import * as fs from "node:fs";
import { relative } from "node:path";
import * as Effect from "effect/Effect";
import { expect, it, onTestFinished, vi } from "vitest";
import { thisProcess } from "../../src/layers/system/owner.ts";
import { refuse } from "../../src/services/schemas/errors.ts";
import { closingSentences } from "../../src/services/wording/work.ts";
import { filesOf, pathsIn, read, repository, sh, write } from "../support/repository.ts";

vi.mock("node:fs", async (original) => {
  const real = await original();
  return { ...real, renameSync: vi.fn(real.renameSync), writeFileSync: vi.fn(real.writeFileSync) };
});

/** Runs `before` ahead of each call of a function of node:fs, with the number of the call. */
function intercept(mock, before) {
  const real = mock.getMockImplementation();
  let count = 0;
  mock.mockImplementation((...args) => {
    before(++count, ...args.map(String));
    return real(...args);
  });
  onTestFinished(() => void mock.mockImplementation(real));
}

const fullDisk = () => {
  throw new Error("ENOSPC: no space left on device");
};
const LIST = "1\n2\n3\n4\n5\n6\n";

it("follows renames on either side, swaps folders and files, and copes with a name that is not UTF-8", async () => {
  const repo = repository({ list: LIST, other: "a\nb\nc\nd\n", "folder/deep/a": "a", file: "" });
  const odd = process.platform === "linux" ? `"$(printf 'caf\\351')"` : "cafe";
  const { work } = await repo.child(
    `echo 7 >> list; mv other renamed; rm -r folder file; echo file > folder; mkdir file; echo in > file/a; echo odd > ${odd}`,
  );
  repo.sh("mv list moved; echo e >> other; chmod 600 other");
  await repo.apply(work);
  expect(repo.sh(`tail -qn 1 moved renamed; cat folder file/a ${odd}; stat -c %a renamed; ls -A | wc -l`)).toBe(
    "7\ne\nfile\nin\nodd\n600\n7",
  );
});

it("takes no empty file for a moved one, and a rename of a file that the user has deleted conflicts", async () => {
  const repo = repository({ empty: "", list: LIST });
  const [swapped, renamed] = await Promise.all([repo.child("rm empty; touch other"), repo.child("mv list moved")]);
  repo.sh("echo user > empty; rm list");
  await expect(repo.apply(swapped.work)).rejects.toThrow('["empty"]');
  await expect(repo.apply(renamed.work)).rejects.toThrow('["list"]');
});

it("keeps the change after an apply or a discard, and judges by content whether it is applied", async () => {
  const repo = repository({ list: LIST }, "echo draft >> list");
  const applied = await repo.apply((await repo.child("sed -i s/1/one/ list")).work);
  const discarded = await repo.discard((await repo.child("echo a > a")).work);
  expect([(await repo.merge(applied)).written, await repo.diff(applied)]).toEqual([
    [],
    expect.stringContaining("+one"),
  ]);
  repo.sh("git checkout -q list; git gc -q --prune=now");
  for (const work of [applied, discarded]) await repo.restart().apply(work);
  expect(repo.sh("head -qn 1 list a")).toBe("one\na");
  for (const work of [applied, discarded]) await Effect.runPromise(repo.service.forget(work));
  expect(repo.left()).toEqual([]);
});

it("takes simultaneous applies one after another", async () => {
  const repo = repository({ list: "a\n\n\nb\n\n\nc\n" });
  const children = await Promise.all(
    ["a", "b", "c"].map((line) => repo.child(`sed -i s/${line}/${line}${line}/ list`)),
  );
  await Promise.all(children.map(({ work }) => repo.apply(work)));
  expect(read(repo.root, "list")).toBe("aa\n\n\nbb\n\n\ncc\n");
});

it.each([
  ["a changed file", "echo user > file.txt", '"file.txt"'],
  ["a deleted file", "rm file.txt", '"file.txt"'],
  [
    "a change that git was told to overlook",
    "git update-index --assume-unchanged file.txt; echo u > file.txt",
    '"file.txt"',
  ],
  ["an ignored file", "echo new > .git/info/exclude; mkdir new; echo user > new/a", '"new/a"'],
  ["a link out of the checkout", "mkdir ../elsewhere; ln -s ../elsewhere new", '"new/a"'],
  ["a folder with a file in it", "mkdir a; touch a/user", '"a"'],
  ["a file that may not be merged", "echo 'list -merge' > .gitattributes; echo 7 >> list", '"list"'],
])("changes nothing when it meets %s", async (_, script, named) => {
  const repo = repository({ list: LIST });
  const { work } = await repo.child(
    "echo child > file.txt; echo a > a; mkdir new; echo child > new/a; sed -i s/1/one/ list",
  );
  repo.sh(script);
  const before = [filesOf(repo.root), repo.sh("ls -AR . ../elsewhere 2>&1 || true")];
  await expect(repo.apply(work)).rejects.toThrow(named);
  expect([filesOf(repo.root), repo.sh("ls -AR . ../elsewhere 2>&1 || true")]).toEqual(before);
});

it("honours merge=union, and a merge driver that is a script of the project's", async () => {
  const repo = repository(
    {
      ".gitattributes": "log merge=union\n*.set merge=sorted\n",
      log: "0\n",
      "it's.set": "b\n",
      "merge.sh": 'sort -uo "$1" "$1" "$2"',
    },
    "git config merge.sorted.driver 'sh merge.sh %A %B %P'",
  );
  const { work } = await repo.child(`echo child >> log; echo a >> "it's.set"`);
  repo.sh(`echo user >> log; echo c >> "it's.set"`);
  await repo.apply(work);
  expect(repo.sh("cat log *.set")).toBe("0\nuser\nchild\na\nb\nc");
});

it("with markers, writes the clean files and the conflicts, and leaves a binary one", async () => {
  const repo = repository({ image: "\0" });
  const { work } = await repo.child("echo child > file.txt; echo a > a; echo child >> image");
  repo.sh("echo user > file.txt; echo user >> image");
  expect(await repo.merge(work, { markers: true })).toEqual({
    written: ["a", "file.txt"],
    conflicts: ["file.txt", "image"],
    unmarked: ["image"],
  });
  expect(repo.sh("cat file.txt image")).toBe(
    "<<<<<<< the user's files\nuser\n=======\nchild\n>>>>>>> the subagent's work\n\0user",
  );
});

it("works in the middle of a merge, which stays unresolved", async () => {
  const repo = repository(
    {},
    `git checkout -qb other; echo other > file.txt; git commit -qam Other; git checkout -q main
    echo main > file.txt; git commit -qam Main; git merge other || true`,
  );
  const before = repo.gitState();
  await repo.apply((await repo.child("grep -c '<<<' file.txt > count")).work);
  expect([read(repo.root, "count"), repo.gitState()]).toEqual(["1\n", before]);
});

it("keeps permissions, line ends, and what a clean filter leaves out", async () => {
  const files = {
    ".gitattributes": "*.nb filter=strip\n",
    "a.nb": "code\n\n\noutput\n",
    edited: "a\r\n\r\nb\r\n",
    rewritten: "a\r\n",
    converted: "a\r\n",
  };
  const repo = repository(
    files,
    `git config filter.strip.clean 'grep -v output'; git config core.autocrlf input; git add --renormalize .; git commit -qm Strip
    chmod 600 file.txt; chmod 640 edited`,
  );
  const { work } = await repo.child(
    "sed -i s/code/new/ a.nb; echo c >> edited; chmod +x edited; echo b > rewritten; echo a > converted; echo more >> file.txt",
  );
  write(repo.root, { edited: "A\r\n\r\nb\r\n" });
  await repo.apply(work);
  expect(["a.nb", "edited", "rewritten", "converted"].map((name) => read(repo.root, name))).toEqual([
    "new\n\n\noutput\n",
    "A\r\n\r\nb\r\nc\r\n",
    "b\r\n",
    "a\n",
  ]);
  expect(repo.sh("stat -c %a file.txt edited")).toBe("600\n750");
});

it("converts the line ends of a file in which the child converted them, whoever else has edited it", async () => {
  const crlf = LIST.replaceAll("\n", "\r\n");
  const repo = repository({ alone: crlf, both: crlf });
  const { work } = await repo.child("sed -i 's/\\r//; s/1/one/' alone both");
  repo.sh("sed -i s/6/six/ both");
  await repo.apply(work);
  expect(repo.sh("cat alone both")).toBe("one\n2\n3\n4\n5\n6\none\n2\n3\n4\n5\nsix");
});

it("applies what the child wrote or staged under a node_modules, and names its edit to a dependency", async () => {
  const repo = repository({ ".gitignore": "/node_modules/\n", "node_modules/a/index.js": "a" });
  const { work, changes } = await repo.child(
    `for name in staged written neither; do mkdir -p $name/node_modules; echo $name > $name/node_modules/x; done
    git add staged; echo patched > node_modules/a/index.js`,
    { written: ["written/node_modules/x", "node_modules/a/index.js"] },
  );
  expect([pathsIn(changes), work.remarks.onlyInFolder.toSorted()]).toEqual([
    ["staged/node_modules/x", "written/node_modules/x"],
    ["neither/node_modules", "node_modules/a/index.js"],
  ]);
  expect((await repo.save(work)).work).toEqual(work);
});

it("keeps a folder whose child left work in a worktree of its own, and removes both together", async () => {
  const repo = repository({}, "echo draft >> file.txt");
  const open = await repo.open();
  const inner = await repo.child("echo inner >> file.txt", { cwd: relative(repo.root, open.path) });
  const { work, said } = await repo.save(open);
  expect([work.state, said]).toEqual(["kept", expect.stringContaining(inner.work.path)]);
  await repo.discard(work);
  await expect.poll(repo.left).toEqual([]);
});

it.each(["ln -s OUTSIDE/change.diff .git/change.diff", "rm -rf .git; ln -s OUTSIDE .git"])(
  "writes the diff for a second child nowhere else after %s",
  async (script) => {
    const repo = repository({ "../outside/change.diff": "mine" });
    const { work } = await repo.child(`echo a > a; ${script.replace("OUTSIDE", `${repo.home}/outside`)}`);
    const { diff } = await Effect.runPromise(repo.service.join(work, false));
    expect([read(diff, ""), read(repo.home, "outside/change.diff")]).toEqual([expect.stringContaining("+a"), "mine"]);
  },
);

async function threeEdits() {
  const repo = repository({ a: "a\n", b: "b\n", c: "c\n", gone: "" });
  const { work } = await repo.child(
    "for name in a b c; do echo child > $name; done; rm gone; mkdir -p all/new; echo n > all/new/n",
  );
  return { repo, work, before: filesOf(repo.root), listing: fs.readdirSync(repo.root) };
}

it.each([
  ["writing", fs.writeFileSync, 3],
  ["renaming", fs.renameSync, 4],
])("changes nothing when %s meets a full disk", async (_, mock, at) => {
  const { repo, work, before, listing } = await threeEdits();
  intercept(mock, (count) => count === at && fullDisk());
  await expect(repo.apply(work)).rejects.toThrow("Nothing was applied: ENOSPC");
  expect([filesOf(repo.root), fs.readdirSync(repo.root)]).toEqual([before, listing]);
});

it.each([1, 3])("keeps a file that the user saves just before rename %i, and undoes its own writes", async (at) => {
  const { repo, work, before } = await threeEdits();
  intercept(fs.renameSync, (count) => count === at && sh(repo.root, "echo saved > c"));
  await expect(repo.apply(work)).rejects.toThrow('Nothing was applied: "c" was changed meanwhile');
  expect(filesOf(repo.root)).toEqual({ ...before, c: { kind: "file", content: "saved\n" } });
});

it("keeps a file that the user makes where the child has a new one, while the apply is under way", async () => {
  const { repo, work, before } = await threeEdits();
  intercept(fs.renameSync, (count) => count === 1 && sh(repo.root, "mkdir -p all/new; echo mine > all/new/n"));
  await expect(repo.apply(work)).rejects.toThrow('"all/new/n" was changed meanwhile');
  expect(filesOf(repo.root)).toEqual({ ...before, "all/new/n": { kind: "file", content: "mine\n" } });
});

it("does not undo over the user's save, but keeps the original and names it", async () => {
  const { repo, work } = await threeEdits();
  intercept(fs.renameSync, (count) => count === 4 && fullDisk(sh(repo.root, "echo saved > a")));
  const { message } = await repo.apply(work).catch((error) => error);
  const [, original] = /partly applied: ENOSPC.*"a", whose original is "(.*)"/.exec(message);
  expect(repo.sh(`cat a ${original} b c`)).toBe("saved\na\nb\nc");
});

it("shows every file to the check first, and changes nothing if that refuses", async () => {
  const { repo, work, before } = await threeEdits();
  const check = (files) =>
    Effect.fail(refuse(files.map(({ path, content }) => `${path.slice(repo.root.length)}=${content?.trim()}`).join()));
  await expect(repo.apply(work, { check })).rejects.toThrow("/a=child,/all/new/n=n,/b=child,/c=child,/gone=undefined");
  expect(filesOf(repo.root)).toEqual(before);
});

it("applies ignored files that were written with a file tool, and names the others twice", async () => {
  const repo = repository({ ".gitignore": "out/\ntarget/\n__pycache__/\n" });
  const { work, changes, said } = await repo.child(
    "mkdir out target __pycache__; echo found > out/findings.md; touch out/build.o target/CACHEDIR.TAG __pycache__/a.pyc; git init -q inner",
    { written: ["out/findings.md", "deleted"] },
  );
  expect([pathsIn(changes), work.branch, said]).toEqual([
    ["out/findings.md"],
    null,
    expect.stringContaining('not applied: "inner/", "out/build.o".'),
  ]);
  const applied = await repo.apply((await repo.save(work)).work);
  expect([read(repo.root, "out/findings.md"), fs.existsSync(work.path)]).toEqual(["found\n", false]);
  expect(closingSentences(work, applied)).toEqual([
    "Removed its worktree.",
    'These files went with the worktree: "inner/", "out/build.o".',
  ]);
});

it("keeps what the child made under an ignored cwd, and lets a folder stand for many files", async () => {
  const repo = repository({ ".gitignore": "scratch/\n", "scratch/deep/AGENTS.md": "rules" });
  const { work } = await repo.child("cp AGENTS.md notes", { cwd: "scratch/deep" });
  expect(work).toMatchObject({ state: "kept", branch: null, remarks: { onlyInFolder: ["scratch/deep/notes"] } });
  expect((await repo.child("touch $(seq 200)", { earlier: work })).work.remarks.onlyInFolder).toEqual([
    "scratch/deep/",
  ]);
});

it("leaves a folder alone while another Pi has a child in it, and not once that Pi is dead", async () => {
  const repo = repository();
  const { work } = await repo.child("echo a > a");
  const started = read("/proc", `${process.ppid}/stat`)
    .replace(/^.*\) /s, "")
    .split(" ")[19];
  write(`${work.path}.git`, { owner: JSON.stringify({ ...thisProcess(), pid: process.ppid, started }) });
  for (const action of [repo.apply, repo.discard, (earlier) => repo.plan({ earlier })])
    await expect(action(work)).rejects.toThrow("another Pi has a subagent working");
  write(`${work.path}.git`, { owner: JSON.stringify({ ...thisProcess(), pid: process.ppid }) });
  expect((await repo.apply(work)).state).toBe("applied");
});
