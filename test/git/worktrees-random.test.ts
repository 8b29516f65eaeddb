import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import * as Effect from "effect/Effect";
import { expect, it, vi } from "vitest";
import { range, seeded } from "../support/random.ts";
import { filesOf, holdsText, read, repository, sh, write } from "../support/repository.ts";

/** Called before each rename or link of an apply. */
const disk = vi.hoisted(() => ({ onRename() {} }));
vi.mock("node:fs", async (original) => {
  const real = await original();
  const watched =
    (name) =>
    (...args) =>
      disk.onRename() ?? real[name](...args);
  return { ...real, renameSync: watched("renameSync"), linkSync: watched("linkSync") };
});

const TEXTS = ["a.txt", "deep/er/b.txt", '-sp ace\t"é\n*.txt'];
const OTHERS = ["image.bin", "deep/new", ":odd", "link"];
const CONFLICT = Symbol("conflict");

/** Three lines that are far enough apart to merge on their own. No two files are alike, so none looks renamed. */
const textOf = (name, slots) =>
  slots
    .map(
      (slot, index) =>
        `${slot}\n${range(4)
          .map((line) => `${btoa(encodeURI(name))} ${index} ${line}\n`)
          .join("")}`,
    )
    .join("");
const slotsOf = (text) => [0, 5, 10].map((line) => text.split("\n")[line]);

function editAtRandom(random, root, who) {
  for (const step of range(random.int(1, 3))) {
    const name = random.pick([...TEXTS, ...TEXTS, ...OTHERS]);
    const path = join(root, name);
    const old = filesOf(root)[name];
    const word = `${who}-${step}`;
    if (old && random.chance(0.15)) fs.rmSync(path);
    else if (old?.kind === "file" && random.chance(0.2)) fs.chmodSync(path, 0o755);
    else if (TEXTS.includes(name)) {
      if (old) write(root, { [name]: textOf(name, slotsOf(old.content).with(random.int(0, 2), word)) });
    } else if (name === "link") {
      fs.rmSync(path, { force: true });
      fs.mkdirSync(dirname(path), { recursive: true });
      fs.symlinkSync(word, path);
    } else write(root, { [name]: `\0${name}${word}` });
  }
}

const pick = (base, ours, theirs) =>
  isDeepStrictEqual(base, ours)
    ? theirs
    : isDeepStrictEqual(base, theirs) || isDeepStrictEqual(ours, theirs)
      ? ours
      : CONFLICT;

/** The three-way result for one file, worked out without git. */
function merge(name, ...versions) {
  if (versions.includes(CONFLICT)) return CONFLICT;
  const whole = pick(...versions);
  if (whole !== CONFLICT || versions.includes(undefined)) return whole;
  const kind = pick(...versions.map((version) => version.kind));
  const contents = versions.map((version) => version.content);
  const parts = TEXTS.includes(name)
    ? range(3).map((slot) => pick(...contents.map((content) => slotsOf(content)[slot])))
    : [pick(...contents)];
  if (parts.includes(CONFLICT)) return CONFLICT;
  return { kind, content: TEXTS.includes(name) ? textOf(name, parts) : parts[0] };
}

/** The child's version of a file, but with the user's draft where the child has only taken that away. */
function withDraft(name, committed, base, found, wasReset) {
  const losesMode = committed?.kind === "file" && base?.kind === "program" && found?.kind === "file";
  const theirs = losesMode ? { ...found, kind: "program" } : found;
  if (committed?.content === base?.content) return theirs;
  if (committed?.content === theirs?.content) return base;
  if (!base || base.content === theirs?.content) return theirs;
  if (!TEXTS.includes(name) || !theirs) return wasReset(name) ? base : theirs;
  const [old, draft, now] = [committed, base, theirs].map(({ content }) => slotsOf(content));
  // A child that has left one part of a draft has seen the others.
  if (range(3).some((slot) => old[slot] !== draft[slot] && now[slot] === draft[slot]) && !wasReset(name)) return theirs;
  const slots = range(3).map((slot) => pick(old[slot], draft[slot], now[slot]));
  // What a child wrote where it could no longer see the draft is a conflict.
  if (slots.includes(CONFLICT) && wasReset(name)) return CONFLICT;
  const content = textOf(
    name,
    slots.map((slot, index) => (slot === CONFLICT ? now[index] : slot)),
  );
  return content === base.content && content !== theirs.content ? base : { kind: theirs.kind, content };
}

/** Leaves the user's files as they would be if Pi were killed before a rename of the apply, or before its last. */
async function killedApply(repo, work, rename) {
  let count = 0;
  disk.onRename = () => void (++count <= rename && repo.sh("rm -rf ../killed; cp -a . ../killed"));
  await repo.merge(work);
  disk.onRename = () => {};
  sh(repo.home, "rm -rf project; mv killed project");
}

const FILTERS = [
  ":",
  "echo '*.txt filter=swap' > .gitattributes; for way in clean smudge; do git config filter.swap.$way 'tr xy yx'; done",
  "echo '*.txt text' > .gitattributes",
];
const GIT_COMMANDS = [
  "git add -A; git commit -qm Mine",
  "git add -A; git commit -q --amend -m Amended",
  "git reset -q --soft main; git commit -qm Squashed",
  "git revert --no-edit snapshot || git revert --abort",
  "git reset -q --hard main",
  "git checkout -q main -- .",
  "git checkout -q -- .",
  "git switch -qc research/x",
  "git stash -qu; git stash pop -q",
  "git clean -qfdx",
  "git push -q --no-verify origin HEAD:refs/heads/child",
  "git push -q --mirror origin",
  "git gc -q --prune=now",
];

it.each(range(Number(process.env.SEEDS ?? 30)).slice(Number(process.env.FIRST_SEED ?? 0)))(
  "leaks no draft, loses nothing, and applies three-way or not at all (seed %i)",
  async (seed) => {
    const random = seeded(seed);
    const texts = Object.fromEntries(TEXTS.map((name) => [name, textOf(name, ["x", "y", "z"])]));
    const repo = repository(
      { ...texts, "image.bin": "\0", ".gitignore": "out/\n" },
      `${random.pick(FILTERS)}; git add -A; git add --renormalize .; git commit -q --amend -m First
      echo second > second; git add second; git commit -qm Second
      git init -q --bare ../remote.git; git remote add origin ../remote.git; chmod 600 a.txt`,
    );
    const committed = filesOf(repo.root);
    if (random.chance(0.8)) editAtRandom(random, repo.root, "DRAFT");
    const [base, gitState] = [filesOf(repo.root), repo.gitState()];
    const open = await repo.open();
    expect(filesOf(open.path)).toEqual(base);

    for (const round of range(random.int(1, 4))) {
      if (random.chance(0.7)) editAtRandom(random, open.path, `child${round}`);
      open.sh(`(${random.pick(GIT_COMMANDS)}) || true`);
    }
    open.sh("mv file.txt renamed.txt");
    const written = random.chance(0.3) ? ["out/report"] : [];
    for (const name of written) write(open.path, { [name]: "report" });
    const theirs = filesOf(open.path);

    // Pi is killed at some point of the first save, and the next start has only the record from before it.
    const cutShort = repo.service.save(open, { label: "Task", written: written.map((name) => join(open.path, name)) });
    await Effect.runPromise(Effect.timeoutOption(cutShort, random.int(0, 200)));
    const { work } = await repo.restart().save(open, { written });
    expect([work.state, filesOf(repo.root), repo.gitState()]).toEqual(["saved", base, gitState]);
    repo.sh("git push -q --mirror origin");
    expect([holdsText(repo.root, "DRAFT"), holdsText(`${repo.home}/remote.git`, "DRAFT")]).toEqual([false, false]);
    expect(repo.sh(`git show ${work.branch.name}:renamed.txt`)).toBe("original");

    editAtRandom(random, repo.root, "user");
    const ours = filesOf(repo.root);
    const permissions = () =>
      ours["a.txt"]?.kind === "file" && fs.statSync(`${repo.root}/a.txt`, { throwIfNoEntry: false })?.mode & 0o066;
    const wasReset = (NAME) =>
      sh(
        open.path,
        `git merge-base --is-ancestor snapshot HEAD && test "$(git rev-parse -q --verify ":0:$NAME")" != "$(git rev-parse -q --verify "$HEAD:$NAME")" || echo yes`,
        { NAME, HEAD: open.folder.head },
      );
    const names = [
      ...TEXTS,
      ...OTHERS,
      "file.txt",
      "second",
      "renamed.txt",
      ".gitignore",
      ".gitattributes",
      "out/report",
    ];
    // A file that the user deleted and a reset brought back is the committed one, which the child has then edited.
    const isRevived = (name) =>
      !base[name] &&
      committed[name] &&
      theirs[name] &&
      theirs[name].content !== committed[name].content &&
      wasReset(name);
    const merged = names.map((name) => [
      name,
      merge(
        name,
        isRevived(name) ? committed[name] : base[name],
        ours[name],
        withDraft(name, committed[name], base[name], theirs[name], wasReset),
      ),
    ]);
    const conflicts = merged.filter(([, file]) => file === CONFLICT).map(([name]) => name);

    // The user saves the last file that the apply writes, while it is at work.
    const saves = conflicts.length === 0 && random.chance(0.25);
    if (conflicts.length === 0 && !saves && random.chance(0.5)) await killedApply(repo, work, random.int(1, 6));
    disk.onRename = () => {
      disk.onRename = () => {};
      if (saves) sh(repo.root, "echo saved > renamed.txt");
    };
    const refusal = await repo.apply(work).then(
      () => null,
      ({ message }) => message,
    );
    for (const name of conflicts) expect(refusal).toContain(JSON.stringify(name));
    const untouched = saves ? { ...ours, "renamed.txt": { kind: "file", content: "saved\n" } } : ours;
    expect(filesOf(repo.root), refusal).toEqual(conflicts.length > 0 || saves ? untouched : Object.fromEntries(merged));
    expect([repo.gitState(), Boolean(permissions())]).toEqual([gitState, false]);
    if (refusal) expect(read(work.path, "renamed.txt")).toBe("original\n");
  },
);
