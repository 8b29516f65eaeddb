// What a child, or the user, does with git itself in a worktree or on its branch.
import { existsSync } from "node:fs";
import * as Effect from "effect/Effect";
import { describe, expect, it, vi } from "vitest";
import { filesOf, gitFolderOf, holdsText, pathsIn, read, repository, sh, write } from "../support/repository.ts";

const REMOTE = "git init -q --bare ../remote.git; git remote add origin ../remote.git; git push -q origin main";
const DRAFTS = "echo DRAFT untracked > draft.txt; echo DRAFT edit >> file.txt";
const FEATURE =
  "git checkout -qb feature; echo f > feature.txt; git add -A; git commit -qm Feature; git checkout -q main";
const COMMIT = "echo a > a; git add a; git commit -qm Mine";

describe("a draft", () => {
  it("cannot be pushed by the child, which is told why and can still fetch", async () => {
    const repo = repository(
      {},
      `${REMOTE}; ${DRAFTS}; git remote add other x; git config remote.other.pushurl $PWD/../remote.git`,
    );
    write(repo.home, { global: `[url "${repo.home}/"]\npushInsteadOf = alias:` });
    vi.stubEnv("GIT_CONFIG_GLOBAL", `${repo.home}/global`);
    const open = await repo.open();
    for (const push of ["push origin", "push --no-verify other", "push alias:remote.git", `push ${repo.root}`])
      expect(() => open.sh(`git ${push} HEAD:refs/heads/leak`), push).toThrow("the user's uncommitted files");
    expect(() => open.sh(`git send-pack ${repo.home}/remote.git HEAD:refs/heads/leak`)).toThrow();
    open.sh("git fetch -q origin");
    expect([holdsText(`${repo.home}/remote.git`, "DRAFT"), holdsText(repo.root, "DRAFT")]).toEqual([false, false]);
  });

  it("does not keep a child of a clean checkout from pushing, and its commits stay the same on the branch", async () => {
    const repo = repository({}, `${REMOTE}; echo DRAFT > file.txt; git stash -q`);
    const { work } = await repo.child(`git switch -qc fix; ${COMMIT}; git push -q --mirror origin`);
    expect(repo.sh("git -C ../remote.git rev-parse fix")).toBe(work.branch.commit);
    expect(holdsText(`${repo.home}/remote.git`, "DRAFT")).toBe(false);
  });

  it("never reaches the user's repository, and the result names what the branch lacks", async () => {
    const repo = repository({}, `${DRAFTS}; seq 30 | sed 's/^/DRAFT /' > long`);
    const { work, said } = await repo.child(
      `cp draft.txt copy; mv long moved; echo more | tee -a file.txt moved; git add -A; git commit -qm Drafts; ${COMMIT}; printf '\\0' > binary`,
    );
    expect(repo.sh("git log --format=%s --name-only main..subagent/task").split(/\n+/)).toEqual([
      "Task",
      "binary",
      "Mine",
      "a",
    ]);
    expect([holdsText(repo.root, "DRAFT"), repo.refs()]).toEqual([false, ["main", "subagent/task"]]);
    expect(said).toMatch(/branch lacks .*"copy", "file.txt", "long", "moved"\.$/);
    await repo.apply(work);
    expect([repo.sh("cat copy; tail -qn 1 file.txt moved"), existsSync(`${repo.root}/long`)]).toEqual([
      "DRAFT untracked\nmore\nmore",
      false,
    ]);
  });

  it.each([
    "git revert --no-edit HEAD",
    "git reset -q --hard HEAD~1",
    "git checkout -q main",
    "rm draft.txt; git checkout -q main -- file.txt",
  ])("survives %s, and is named", async (script) => {
    const repo = repository({ old: "" }, DRAFTS);
    const before = filesOf(repo.root);
    const { work, changes, said } = await repo.child(`${script}; echo a > a`);
    expect([pathsIn(changes), said]).toEqual([
      ["a"],
      expect.stringContaining('left out of its changes: "draft.txt", "file.txt"'),
    ]);
    await repo.apply(work);
    expect(filesOf(repo.root)).toEqual({ ...before, a: { kind: "file", content: "a\n" } });
  });

  it("survives in a file that the child reset and then edited, but may be rewritten", async () => {
    const repo = repository({ list: "1\n2\n3\n4\n5\n" }, `echo DRAFT >> list; ${DRAFTS}`);
    const { work } = await repo.child(
      "git checkout -q main -- list; sed -i s/1/one/ list; sed -i 's/DRAFT edit/final/' file.txt",
    );
    await repo.apply(work);
    expect(repo.sh("cat list file.txt")).toBe("one\n2\n3\n4\n5\nDRAFT\noriginal\nfinal");
  });

  it.each(["", "sed -i s/^1$/one/ old"])("survives as a moved file when the child reverts it (%#)", async (edit) => {
    const repo = repository({}, "seq 20 > old; git add old; git commit -qm Old; git mv old new; echo DRAFT >> new");
    await repo.apply((await repo.child(`git revert --no-edit HEAD; echo a > a; ${edit}`)).work);
    expect(repo.sh("ls; sed -n '1p;$p' new")).toBe(`a\nfile.txt\nnew\n${edit ? "one" : "1"}\nDRAFT`);
  });

  const CODE = "a\nb\nc\nd\ne\nf\ng\nh\n";
  const DRAFTED = CODE.replace("e", "E").replace("b\n", "b\ndef draft():\n  return None\n");
  const RESET = "git reset -q --hard HEAD~1";
  it.each([
    ["a reset and a line like one of its own", `${RESET}; echo '  return None' >> code`, `${DRAFTED}  return None\n`],
    ["a reset and edits beside it", `${RESET}; sed -i 's/^[bf]$/&&/' code`, DRAFTED.replace(/^[bf]$/gm, "$&$&")],
    ["the loss of one part", "sed -i 's/E/e/; s/draft/done/' code", DRAFTED.replace("draft", "done")],
    ["a fix that undoes one part and leaves another", "sed -i s/E/e/ code", DRAFTED.replace("E", "e")],
    ["a reset and the removal of its file", `${RESET}; git rm -q code; echo a > a`, DRAFTED],
    ["a reset and a move of its file", `${RESET}; git mv code code2`, DRAFTED],
    [
      "a move in its file",
      "sed -n 3,4p code > ../x; cat ../x >> code; sed -i 3,4d code",
      `${CODE.replace("e", "E")}def draft():\n  return None\n`,
    ],
    ["a move to another file", "sed -n 3,4p code > other; sed -i 3,4d code", CODE.replace("e", "E")],
  ])("is there once after %s", async (_, script, expected) => {
    const repo = repository({ code: CODE });
    write(repo.root, { code: DRAFTED });
    await repo.apply((await repo.child(script)).work);
    expect(`${repo.sh("cat code*")}\n`).toBe(expected);
  });

  it("that is a copy of a file does not make that file's removal a move", async () => {
    const repo = repository({ code: CODE }, "echo DRAFT >> code; cp code copy; echo 'other line' >> copy");
    await repo.apply((await repo.child("rm code; echo more >> copy")).work);
    expect(repo.sh("ls; tail -n 1 copy")).toBe("copy\nfile.txt\nmore");
  });

  it("that moved lines to another file survives a reset", async () => {
    const repo = repository({ code: DRAFTED, other: CODE }, "sed -n 3,4p code >> other; sed -i 3,4d code");
    const before = filesOf(repo.root);
    await repo.apply((await repo.child(`${RESET}; echo a > a`)).work);
    expect(filesOf(repo.root)).toMatchObject(before);
  });

  it("conflicts with what the child wrote in its place after a reset, and a continued child sees that", async () => {
    const repo = repository({}, DRAFTS);
    const { work } = await repo.child(`${RESET}; echo child >> file.txt`);
    await expect(repo.apply(work)).rejects.toThrow('["file.txt"]');
    const open = await repo.open({ earlier: work });
    expect(open.notes).toMatch(/conflict markers .*"file.txt"/);
    open.sh("test -e draft.txt; sed -i '/^[<=>]/d' file.txt");
    await repo.apply((await repo.save(open)).work);
    expect(read(repo.root, "file.txt")).toBe("original\nchild\nDRAFT edit\n");
  });

  it.each(["git switch -qc fix main", "git revert --no-edit HEAD"])(
    "that is a new file or a new mode is not overwritten after %s",
    async (script) => {
      const repo = repository({ tool: "", edited: "" }, `${DRAFTS}; chmod +x tool edited`);
      const { work } = await repo.child(`${script}; echo child | tee draft.txt edited`);
      expect((await repo.merge(work, { markers: true })).conflicts).toEqual(["draft.txt"]);
      expect(repo.sh("grep -v '^[<=>]' draft.txt; cat edited; stat -c %A tool edited | cut -c 4")).toBe(
        "child\nDRAFT untracked\nchild\nx\nx",
      );
    },
  );

  it("that only changed line ends, or deleted a file, is not undone by a reset and an edit", async () => {
    const files = { left: "a\nb\n", edited: "a\nb\n", deleted: "a\nb\n" };
    const repo = repository(files, "sed -i 's/$/\\r/' left edited; rm deleted");
    const { work } = await repo.child("git reset -q --hard HEAD~1; sed -i s/b/child/ edited deleted");
    expect(work.remarks.draftsKept).toEqual(["edited", "left"]);
    expect((await repo.merge(work, { markers: true })).conflicts).toEqual(["deleted"]);
    const after = filesOf(repo.root);
    expect([after.left.content, after.edited.content, after.deleted]).toEqual([
      "a\r\nb\r\n",
      "a\r\nchild\r\n",
      undefined,
    ]);
  });

  it("that changed the end of only one line is not undone by a reset", async () => {
    const repo = repository({ left: "a\nb\na\n", edited: "a\nb\n" }, "sed -i '1s/$/\\r/' left edited");
    const { work } = await repo.child("git reset -q --hard HEAD~1; sed -i s/b/child/ edited");
    await repo.apply(work);
    const { left, edited } = filesOf(repo.root);
    expect([left.content, edited.content]).toEqual(["a\r\nb\na\n", "a\r\nchild\n"]);
  });

  it("stays off the branch when its lines are copied, also for one commit, but lines that anyone has do not", async () => {
    const common = "import everything from 'somewhere'";
    const repo = repository({ common: `${common}\n` }, `${DRAFTS}; cat common >> draft.txt; echo else >> draft.txt`);
    const { said } = await repo.child(`(echo mine; sed 's/^/  /' draft.txt) > copy
      (seq 9; cat draft.txt) > passing; git add passing; git commit -qm One; echo 10 >> passing; git commit -qam Two
      seq 3 > passing; (cat common; echo else) > honest`);
    expect([holdsText(repo.root, "DRAFT"), repo.sh("git diff --name-only main subagent/task")]).toEqual([
      false,
      "honest\npassing",
    ]);
    expect(said).toMatch(/branch lacks .*: "copy"\.$/);
  });

  it("stays off the branch in a copy when the user has dropped it and continues the child", async () => {
    const repo = repository({}, DRAFTS);
    const first = await repo.child("(echo mine; cat draft.txt) > copy");
    repo.sh("rm draft.txt");
    const { work } = await repo.child("echo a > a", { earlier: first.work });
    expect([holdsText(repo.root, "DRAFT"), work.remarks.notOnBranch]).toEqual([false, ["copy"]]);
  });

  it("in a file that a filter stores as binary stays off the branch when it is copied", async () => {
    const repo = repository(
      { ".gitattributes": "secret filter=zip\n" },
      `git config filter.zip.clean 'gzip -n'; git config filter.zip.smudge gunzip; echo old > secret
      git add -A; git commit -qm Secret; echo DRAFT of a secret >> secret`,
    );
    const { work } = await repo.child("(echo mine; tail -n 1 secret) > copy; echo a > a");
    expect([holdsText(repo.root, "DRAFT"), work.remarks.notOnBranch]).toEqual([false, ["copy"]]);
  });

  it("that was once staged outlives the user's garbage collection", async () => {
    const repo = repository({}, `${DRAFTS}; git add -A; git write-tree`);
    const { work } = await repo.child("echo a > a");
    repo.sh("git reset -q; git gc -q --prune=now");
    expect(sh(work.path, "git show HEAD:draft.txt")).toBe("DRAFT untracked");
    await repo.apply((await repo.child("cat draft.txt >> a", { earlier: (await repo.save(work)).work })).work);
    expect(read(repo.root, "a")).toBe("a\nDRAFT untracked\n");
  });

  it.each(["git commit -qa --amend -m Mine", "git commit -qm One; git reset -q --soft main; git commit -qm Mine"])(
    "is not the child's work after %s",
    async (script) => {
      const repo = repository({}, DRAFTS);
      const { changes } = await repo.child(`echo a > a; git add a; ${script}`);
      expect([pathsIn(changes), repo.sh("git log --format=%s --name-only main..subagent/task")]).toEqual([
        ["a"],
        "Mine\n\na",
      ]);
      expect(holdsText(repo.root, "DRAFT")).toBe(false);
    },
  );

  it.each(["", "git commit -qam Ignore"])("is not deleted by untracking it (%#)", async (commit) => {
    const repo = repository({ ".gitignore": "" }, "echo KEY=1 > .env");
    const { changes } = await repo.child(`echo .env > .gitignore; git rm -q --cached .env\n${commit}`);
    expect(pathsIn(changes)).toEqual([".gitignore"]);
  });
});

it("nothing that a child does with git changes a byte of the user's repository", async () => {
  const repo = repository(
    {},
    `git branch feature; echo stashed > file.txt; git stash -q; git config core.hooksPath $PWD/.git/hooks; ${DRAFTS}`,
  );
  const before = gitFolderOf(repo.root);
  await repo.child(`git config user.name Child; git branch -qD feature; git tag v1; echo x > file.txt; git stash -q; git stash clear
    echo exit > "$(git rev-parse --git-path hooks)/pre-commit"; git reflog expire --expire=now --all; git gc -q --prune=now`);
  expect([gitFolderOf(repo.root), repo.left()]).toEqual([before, []]);
});

it("the user's hooks check the child's commits, also from an ignored folder as husky has it", async () => {
  const files = { ".husky/_/.gitignore": "*", ".husky/_/pre-commit": "#!/bin/sh\necho Not so >&2; exit 1" };
  const repo = repository(files, "chmod +x .husky/_/pre-commit; git config core.hooksPath .husky/_");
  await expect(repo.child(COMMIT)).rejects.toThrow("Not so");
});

it("a filter finds its key in the git folder, and the branch gets what the filter stores", async () => {
  const crypt = `tr "$(cat "$(git rev-parse --git-dir)/crypt-keys/default")" n-za-m`;
  const repo = repository({ ".gitattributes": "*.secret filter=crypt\n" });
  write(repo.root, { ".git/crypt-keys/default": "a-z", "../crypt": crypt, "a.secret": "plum\n" });
  repo.sh(`for way in clean smudge; do git config filter.crypt.$way "sh ${repo.home}/crypt"; done
    git config filter.crypt.required true; git add -A; git commit -qm Secret`);
  await repo.child('test -z "$(git status -s)"; echo pear >> a.secret; git commit -qam Mine');
  expect([repo.sh("git show subagent/task:a.secret"), holdsText(repo.root, "pear")]).toEqual(["cyhz\ncrne", false]);
});

it("our own commands need no identity, run no hook, sign nothing and ignore a git hook's variables", async () => {
  const repo = repository(
    {},
    `git config commit.gpgSign true; git config gpg.program false; echo draft > draft
    for hook in pre-commit post-checkout reference-transaction post-index-change pre-auto-gc; do
      printf '#!/bin/sh\\ntouch %s/../ran; exit 1' $PWD > .git/hooks/$hook; chmod +x .git/hooks/$hook
      git config hook.my-$hook.event $hook; git config hook.my-$hook.command $PWD/.git/hooks/$hook; done`,
  );
  const before = repo.gitState();
  vi.stubEnv("GIT_DIR", `${repo.root}/.git`);
  vi.stubEnv("GIT_INDEX_FILE", `${repo.root}/.git/index`);
  const first = await repo.child("echo new > new");
  expect([repo.sh("git show subagent/task:new"), repo.gitState()]).toEqual(["new", before]);
  repo.sh("echo later > draft");
  await repo.apply((await repo.child("echo more > more", { earlier: first.work })).work);
  expect(existsSync(`${repo.home}/ran`)).toBe(false);
});

describe("the end of a child's history", () => {
  it.each([
    "git checkout -q feature",
    "git checkout -q longer; echo fixed >> file.txt",
    "git checkout -q feature; echo fixed > file.txt",
    "git checkout -qb fix HEAD~1; echo fixed > file.txt; git commit -qam Fix",
    "git checkout -q --orphan pages; git rm -qrf .; echo a > a; git add a; git commit -qm Pages",
  ])("on an unrelated commit is said, and nothing is applied: %s", async (script) => {
    const repo = repository(
      {},
      `echo newer > newer; git add newer; git commit -qm Newer; ${FEATURE}
      git checkout -qb longer; echo theirs >> file.txt; git commit -qam Longer; git checkout -q main`,
    );
    const { work, said } = await repo.child(script);
    expect([said, repo.refs(), existsSync(work.path)]).toEqual([
      expect.stringContaining("does not follow from your files"),
      ["feature", "longer", "main"],
      true,
    ]);
    await expect(repo.apply(work)).rejects.toThrow("Nothing was applied: it ended on a commit");
  });

  it.each([
    "echo more >> file.txt; git commit -qa --amend -m Better",
    "echo more >> file.txt; rm -rf .git",
    "echo more >> file.txt; touch .git/index.lock",
  ])("does not matter after %s", async (script) => {
    const repo = repository({}, "echo second >> file.txt; git commit -qam Second");
    await repo.apply((await repo.child(script)).work);
    expect(read(repo.root, "file.txt")).toBe("original\nsecond\nmore\n");
  });

  it.each([
    ["git switch -qc tried; echo a > a; git add a; git commit -qm Tried; git checkout -q main", "tried"],
    ["echo a > a; git stash -qu", "stash"],
    [`${COMMIT}; git checkout -q main`, "worktree-"],
  ])("keeps the folder for commits that its files do not have: %s", async (script, name) => {
    const { work, said } = await repository().child(script);
    expect([work.state, said]).toEqual(["kept", expect.stringContaining(`commits that are not applied: "${name}`)]);
  });

  it("may rewrite the only line of the user's last commit with an amend, and not from the commit before", async () => {
    const repo = repository({}, "echo second >> file.txt; git commit -qam Second --date 2020-01-01T00:00");
    const older = await repo.child("git reset -q --hard HEAD~1; echo other >> file.txt; git commit -qam Other");
    expect(older.said).toContain("does not follow from your files");
    await repo.apply((await repo.child("sed -i s/second/better/ file.txt; git commit -qa --amend -m Better")).work);
    expect(read(repo.root, "file.txt")).toBe("original\nbetter\n");
  });

  it("after a merge of newer commits has their changes as work, and the drafts stay off the branch", async () => {
    const upstream = "echo up > up; git add up; git commit -qm Up; git push -q origin main; git reset -q --hard HEAD~1";
    const repo = repository({}, `${REMOTE}; ${upstream}; git update-ref refs/remotes/origin/main HEAD; ${DRAFTS}`);
    const { changes } = await repo.child(`git fetch -q origin; git merge -q --no-edit origin/main; ${COMMIT}`);
    expect([pathsIn(changes), holdsText(repo.root, "DRAFT")]).toEqual([["a", "up"], false]);
  });

  it("that git cannot read is a failure, and never no changes", async () => {
    const { work, said } = await repository().child("echo a > a; echo '[broken' >> .git/config");
    expect([work.state, read(work.path, "a"), said]).toEqual([
      "kept",
      "a\n",
      expect.stringMatching(/could not be saved.*bad config/),
    ]);
  });
});

describe("the branch", () => {
  it.each([
    "git checkout -qb research/x; echo a > a",
    `git switch -qc research/x; ${COMMIT}`,
    `${COMMIT}; git branch research/x`,
  ])("has the name that the child chose, and stays after an apply: %s", async (script) => {
    const repo = repository({}, DRAFTS);
    await repo.apply((await repo.child(script)).work);
    expect([repo.sh("git diff --name-only main research/x"), repo.refs()]).toEqual(["a", ["main", "research/x"]]);
  });

  it("takes no name that is in use, and three applied children leave nothing but their changes", async () => {
    const repo = repository({}, "git branch subagent/fix-it; git branch feature");
    const scripts = ["echo a > a", "echo b > b", "git checkout -q feature; echo c > c"];
    const children = await Promise.all(scripts.map((script) => repo.child(script, { label: "Fix: it!" })));
    expect(children.map(({ work }) => work.branch.name).sort()).toEqual(
      [2, 3, 4].map((count) => `subagent/fix-it-${count}`),
    );
    await Promise.all(children.map(({ work }) => repo.apply(work)));
    expect([repo.refs(), repo.left().filter((name) => !name.endsWith(".git"))]).toEqual([
      ["feature", "main", "subagent/fix-it"],
      [],
    ]);
  });

  it.each([
    "git checkout -q subagent/task",
    "git checkout -q subagent/task; git commit -q --allow-empty -m User; git checkout -q main",
  ])("is neither moved nor deleted after the user's %s", async (script) => {
    const repo = repository();
    const first = await repo.child("echo a > a");
    const open = await repo.open({ earlier: first.work });
    open.sh("echo b > b");
    const theirs = repo.sh(`${script}; git rev-parse subagent/task`);
    const { work } = await repo.save(open);
    expect(work.branch.name).toBe("subagent/task-2");
    await repo.discard({ ...work, branch: first.work.branch });
    expect(repo.sh("git rev-parse subagent/task")).toBe(theirs);
  });

  it.each(["", "git add -A; git commit -qm Mine"])("has no link out of the worktree (%s)", async (commit) => {
    const repo = repository();
    const { said } = await repo.child(
      `ln -s ${repo.root} absolute; ln -s ../../up up; ln -s file.txt inside; ${commit}`,
    );
    expect(repo.sh("git log --format= --name-only main..subagent/task")).toBe("inside");
    expect(said).toContain('"absolute", "up"');
  });
});

describe("a continued child", () => {
  const LIST = { list: "1\n2\n3\n4\n5\n" };

  it("gets the user's files of now, keeps its commits and ignored files, and its branch moves to the new HEAD", async () => {
    const repo = repository({ ...LIST, ".gitignore": "out/\n" });
    const first = await repo.child(`${COMMIT}; sed -i s/1/one/ list; mkdir out; echo notes > out/notes`, {
      written: ["out/notes"],
    });
    repo.sh("echo committed > new; git add new; git commit -qm Newer; echo DRAFT >> list");
    const open = await repo.open({ earlier: first.work });
    expect([open.path, open.notes]).toEqual([first.work.path, expect.stringContaining("now merged into yours")]);
    expect(open.sh("cat new out/notes; git diff --name-only snapshot; git log -1 --format=%s")).toBe(
      "committed\nnotes\na\nlist\nMine",
    );
    const { work, changes } = await repo.save(open);
    expect([pathsIn(changes), repo.sh("git log --format=%s subagent/task")]).toEqual([
      ["a", "list", "out/notes"],
      "Mine\nNewer\nFirst",
    ]);
    await repo.apply(work);
    expect([repo.sh("cat list out/notes"), holdsText(repo.root, "DRAFT")]).toEqual([
      "one\n2\n3\n4\n5\nDRAFT\nnotes",
      false,
    ]);
  });

  it("redoes its work after a conflict, and markers that it leaves are still a conflict", async () => {
    const repo = repository({ ...LIST, image: "\0" });
    const first = await repo.child("sed -i s/3/child/ list; printf '\\0child' > image");
    repo.sh("sed -i s/3/user/ list; printf '\\0user' > image");
    await expect(repo.apply(first.work)).rejects.toThrow('["image","list"]');
    const open = await repo.open({ earlier: first.work });
    expect(open.notes).toMatch(/conflict markers .*: "list"\.\n.*as the user has them.*: "image"/);
    const lazy = await repo.save(open);
    await expect(repo.apply(lazy.work)).rejects.toThrow('["list"]');
    await repo.apply((await repo.child("sed -i '/^[<=>]/d' list", { earlier: lazy.work })).work);
    expect([read(repo.root, "list"), read(repo.root, "image")]).toEqual(["1\n2\nchild\nuser\n4\n5\n", "\0user"]);
  });

  it.each(["apply", "discard"])(
    "starts from the working copy after %s, and has only its later changes",
    async (ending) => {
      const repo = repository();
      const earlier = await repo[ending]((await repo.child("echo a > a")).work);
      repo.sh("echo now > file.txt");
      expect((await repo.child(":", { earlier })).work).toEqual(earlier);
      const next = await repo.restart().child("sed s/^/still/ file.txt > b", { earlier });
      expect(next).toMatchObject({ work: { path: earlier.path }, changes: [{ path: "b" }] });
      expect([repo.sh("git show subagent/task:b"), existsSync(`${next.work.path}/a`)]).toEqual([
        "stillnow",
        ending === "apply",
      ]);
    },
  );

  it("is not held up by stale locks, and has the user's refs of now beside its own", async () => {
    const repo = repository();
    const first = await repo.child(`git switch -qc mine; ${COMMIT}; touch .git/HEAD.lock .git/refs/heads/mine.lock`);
    repo.sh(`git commit -q --allow-empty -m Newer; git tag v2; ${DRAFTS}`);
    const open = await repo.open({ earlier: first.work });
    expect(open.sh("git rev-parse main v2; git branch --show-current")).toBe(
      `${repo.sh("git rev-parse main v2")}\nmine`,
    );
    const { work, changes } = await repo.save(open);
    expect([pathsIn(changes), work.branch.name, work.remarks.otherBranches]).toEqual([["a"], "mine", []]);
  });

  it("does not take the user's files for its work if Pi is killed before their merge is recorded", async () => {
    const repo = repository();
    const first = await repo.child(COMMIT);
    repo.sh(DRAFTS);
    const planned = await repo.plan({ earlier: first.work });
    const options = { env: {}, onActivity: () => Effect.void, onMoved: () => Effect.die("Killed") };
    await expect(Effect.runPromise(repo.service.setUp(planned, options))).rejects.toThrow("Killed");
    const { changes } = await repo.restart().save(planned);
    expect([pathsIn(changes), repo.sh("git log --format=%s subagent/task")]).toEqual([["a"], "Mine\nFirst"]);
    expect(holdsText(repo.root, "DRAFT")).toBe(false);
  });

  it("that had reset a draft away keeps the commits of its next run", async () => {
    const repo = repository({}, DRAFTS);
    const first = await repo.child("git reset -q --hard HEAD~1; echo b > b");
    await repo.child(COMMIT, { earlier: first.work });
    expect(repo.sh("git log --format=%s subagent/task")).toBe("Task\nMine\nFirst");
  });

  it("is not held up by a branch that the user has deleted and pruned", async () => {
    const repo = repository({}, FEATURE);
    const open = await repo.open();
    open.sh(`git switch -qc aside; ${COMMIT}; git switch -q -; echo b > b`);
    repo.sh("git branch -qD feature; git reflog expire --expire=now --all; git gc -q --prune=now; echo u > u");
    const { work, changes } = await repo.child("echo c > c", { earlier: (await repo.save(open)).work });
    expect([pathsIn(changes), work.remarks.otherBranches]).toEqual([["b", "c"], ["aside"]]);
  });

  it("gets its change back if someone has deleted the folder", async () => {
    const repo = repository();
    const first = await repo.child("echo a > a");
    repo.sh(`rm -rf ${first.work.path}`);
    const earlier = (await repo.save(first.work)).work;
    expect(pathsIn((await repo.child("cp a b", { earlier })).changes)).toEqual(["a", "b"]);
  });
});
