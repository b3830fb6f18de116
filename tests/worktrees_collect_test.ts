import { deepStrictEqual, doesNotMatch, match, ok, rejects, strictEqual } from "node:assert";
import { join } from "pathe";
import { diffOf } from "../src/jobs/worktrees/diff.entry.ts";
import { exists, readText, remove } from "../src/lib/files.ts";
import { isWithin } from "../src/lib/paths.ts";
import { EXECUTABLE, until } from "../tools/machine.ts";
import { needs } from "./support/needs.ts";
import { commit, repository, SUBJECT } from "./support/worktrees.ts";

const { test } = needs("git", "sh");

const diffText = async (...args) => new TextDecoder().decode(await diffOf(...args));

/** Runs `script` as one job of the subject, and returns the change. */
async function run(rig, listener, script, subject?, key?) {
  using job = await listener.enter(subject, key);
  await rig.sh(script, job.directory, job.env);
  return await job.collect();
}

const ways = [
  ["on a new branch", `git switch -qc fix; ${commit("x")}`, [["x"]]],
  ["on main", `git switch -q main; ${commit("x")}`, [["x"]]],
  ["on no branch", `git switch -q --detach; ${commit("x")}`, [["x"]]],
  ["on no branch, and leaves", `git switch -qd; ${commit("x")}; git switch -q -`, [["x"]]],
  [
    "on no branch, and then on its own",
    `git switch -qd; ${commit("x")}; git switch -q -; ${commit("y")}`,
    [["x"], ["y"]],
  ],
  [
    "on no branch, which it names and amends",
    `git switch -qd; ${commit("x")}; git switch -qc fix; git commit -q --amend -m Better`,
    [["x"]],
  ],
  ["on a branch that it left", `git switch -qc fix; ${commit("x")}; git switch -q main`, [["x"]]],
  ["on two branches", `${commit("x")}; git switch -qc __proto__ main; ${commit("y")}`, [["x"], [
    "y",
  ]]],
  ["under a tag alone", `git switch -qd; ${commit("x")}; git tag -am 1 v1; git switch -q -`, [[
    "x",
  ]]],
  ["twice, and looks back", `${commit("x")}; ${commit("y")}; git switch -qd HEAD~`, [["x", "y"]]],
  [
    "twice, and is stopped in a rebase",
    `${commit("x")}; ${commit("y")}
     git rebase -q -x 'git commit -q --amend -m Half; false' main || true`,
    [["x", "y"]],
  ],
  ["nowhere, while reading the person's branch", "git switch -q theirs", []],
];

for (const [where, script, expected] of ways) {
  test(`only our refs change in the checkout when a job commits ${where}`, async () => {
    await using rig = await repository();
    await rig.sh(`git switch -qc theirs; ${commit("t")}; git switch -q main; echo mine >> a.txt`);
    const state = () =>
      rig.sh(`git for-each-ref | grep -v papaya; git status -sb; git diff; ls .git .git/hooks
        cat .git/config .git/logs/HEAD`);
    const before = await state();
    await using listener = await rig.policy();
    await run(rig, listener, script);
    await run(rig, listener, "true");
    deepStrictEqual(await rig.collected(), expected);
    strictEqual(await state(), before);
  });
}

test("the change counts the subject's own commits, also after an amend and a rebase", async () => {
  await using rig = await repository();
  await using listener = await rig.policy();
  strictEqual(await run(rig, listener, "true"), undefined);
  const first = await run(rig, listener, commit("x"));
  await rig.sh(commit("theirs"));
  const change = await run(
    rig,
    listener,
    "git commit --amend -qm Better; git rebase -q main; printf 'b\\nc\\n' > a.txt; git commit -qam Two",
  );
  deepStrictEqual(change, {
    repository: rig.machine.work,
    branch: first.branch,
    commit: await rig.sh(`git rev-parse ${first.branch}`),
    base: await rig.sh("git rev-parse main"),
    commits: 2,
    files: 2,
    insertions: 3,
    deletions: 1,
  });
});

test("a rebase that one run is stopped in, and the next ends, is collected", async () => {
  await using rig = await repository();
  await using listener = await rig.policy();
  const rebase = "git rebase -q -x 'git commit -q --amend -m Better; false' main || true";
  const { branch } = await run(rig, listener, `${commit("x")}; ${rebase}`);
  strictEqual(await rig.sh(`git log --format=%s main..${branch}`), "x");
  strictEqual((await run(rig, listener, "git rebase --continue")).commits, 1);
  strictEqual(await rig.sh(`git log --format=%s main..${branch}`), "Better");
});

const takeovers = [
  ["checked out", (branch) => `git switch -q ${branch}`],
  ["checked out elsewhere", (branch) => `git worktree add -q ../review ${branch}`],
  ["is rebasing", (branch) => `git rebase -q -x false main ${branch} || true`],
  [
    "is bisecting",
    (branch) => `git switch -q ${branch}; git bisect start; git switch -qd main`,
  ],
  ["committed to", (branch) => `git switch -q ${branch}; ${commit("t")}; git switch -q main`],
];

for (const [action, script] of takeovers) {
  test(`a branch that the person ${action} stays, and the work takes a new name`, async () => {
    await using rig = await repository();
    await using listener = await rig.policy();
    const { branch } = await run(rig, listener, commit("x"));
    // As before git 2.35, which moves a branch whoever else is using it.
    rig.machine.script(
      "git",
      `case "$*" in *" branch "*--force*) shift $(($# - 2)); set -- update-ref "refs/heads/$1" "$2";; esac
       exec /usr/bin/git "$@"`,
    );
    const theirs = await rig.sh(`(${script(branch)}) >&2; git rev-parse ${branch}`);
    strictEqual((await run(rig, listener, commit("y"))).branch, `${branch}-2`);
    strictEqual((await run(rig, listener, commit("z"))).branch, `${branch}-2`);
    strictEqual(await rig.sh(`git rev-parse ${branch}`), theirs);
    strictEqual(await rig.sh(`git diff --name-only main ${branch}-2`), "x\ny\nz");
  });
}

test("a branch is named by its item's key, unless it has a name or another subject has that", async () => {
  await using rig = await repository();
  await rig.job(commit("x"), SUBJECT);
  deepStrictEqual(await rig.branches(), ["papaya/scout-ACME-1"]);

  await using listener = await rig.policy();
  const twin = await run(rig, listener, commit("y"), "work_item:twin", "ACME-1");
  match(twin.branch, /^papaya\/scout-ACME-1-\w{8}$/);
  const { branch } = await run(rig, listener, commit("z"), "work_item:older");
  remove(rig.folders().find((folder) => folder.includes("older")));
  strictEqual((await run(rig, listener, commit("w"), "work_item:older", "ACME-2")).branch, branch);
  deepStrictEqual(await rig.collected(), [["w", "z"], ["x"], ["y"]]);
});

test("jobs start, and are collected, though a branch is named papaya", async () => {
  await using rig = await repository();
  await rig.sh("git branch papaya");
  await rig.job(commit("x"));
  deepStrictEqual(await rig.collected(), [["x"]]);
});

test("a failed job's commits are collected, and so are a killed listener's", async () => {
  await using rig = await repository();
  const { papaya, machine } = rig;
  papaya.events.assign();
  machine.script("slow", `${commit("killed")}; touch .git/index.lock ~/done; exec sleep 600`);
  const listener = machine.start(["listen", "--run", "slow", "--worktrees"]);
  await until(() => exists(join(machine.userHome, "done")));
  await listener.kill("SIGKILL");
  deepStrictEqual(await rig.collected(), []);

  await using next = await rig.policy();
  next.policy.start({ spare: false });
  await until(async () => (await rig.collected()).length === 1);
  papaya.events.assign();
  await rig.listen(`test -e killed || { ${commit("failed")}; exit 3; }`);
  deepStrictEqual(await rig.collected(), [["failed"], ["killed"]]);
});

test("a follow-up can commit after a power cut left git's locks", async () => {
  await using rig = await repository();
  await using listener = await rig.policy();
  {
    using job = await listener.enter();
    await rig.sh(
      'touch .git/index.lock .git/config.lock ".git/$(git symbolic-ref HEAD).lock"',
      job.directory,
    );
  }
  strictEqual((await run(rig, listener, `test ! -e .git/config.lock; ${commit("x")}`)).commits, 1);
});

test("what a worktree borrows outlives the person's rewrite and git gc", async () => {
  await using rig = await repository();
  await rig.sh(`git switch -qc gone; ${commit("g")}; git switch -q main; ${commit("old")}`);
  await using listener = await rig.policy();
  await run(rig, listener, "echo 1 > draft; git branch mine gone");
  await rig.sh(`git reset -q --hard HEAD~; git branch -qD gone
    git reflog expire --expire=now --all; git gc -q --prune=now`);
  const change = await run(
    rig,
    listener,
    `git fsck --no-dangling; git show HEAD:old; ${commit("x")}`,
  );
  deepStrictEqual([change.commits, change.files], [1, 1]);
});

test("a command's remotes and credentials work, and a sandboxed job gets none", async () => {
  await using rig = await repository();
  await rig.sh(`git init -q --bare ../origin.git; git remote add origin ../origin.git
    git push -q origin main main:shared
    git remote add hub https://me:dummy-secret@hub.invalid/shop.git
    git config http.extraHeader 'Authorization: dummy-secret'
    git config commit.gpgSign true; git config gpg.program false
    printf '[user]\nemail = work@example.com\n' > ~/work.inc
    git config --global 'includeIf.gitdir:~/work/.path' work.inc`);
  await rig.job(`git config http.extraHeader; git fetch origin; git push origin HEAD:pushed`);
  match(await rig.sh("git ls-remote origin"), /pushed/);

  await using listener = await rig.policy();
  const { commit: made } = await run(
    rig,
    listener,
    `grep -r dummy-secret .git && exit 1
     touch .git/config.lock; git checkout -q shared; git checkout -qb fix origin/main; ${
      commit("x")
    }`,
  );
  strictEqual(await rig.sh(`git show -s '--format=%ae %G?' ${made}`), "work@example.com N");
});

for (
  const [kind, make] of [
    ["a shallow clone", 'git clone -q --depth 1 "file://$PWD" ../other'],
    [
      "a partial clone",
      'git config uploadpack.allowFilter true; git clone -q --filter=blob:none "file://$PWD" ../other',
    ],
    ["a clone that borrows", "git clone -q --shared . ../other"],
    ["a linked worktree", "git worktree add -q ../other"],
    [
      "a SHA-256 repository",
      `git init -q --object-format=sha256 ../other; cd ../other; ${commit("s")}`,
    ],
  ]
) {
  test(`jobs work from ${kind}`, async () => {
    await using rig = await repository();
    await rig.sh(`${commit("second")}; ${make}`);
    const directory = join(rig.machine.userHome, "other");
    await using listener = await rig.policy({ directory });
    const { branch } = await run(rig, listener, `git log --oneline; ${commit("x")}`);
    strictEqual(await rig.sh(`git fsck >&2; git diff --name-only HEAD ${branch}`, directory), "x");
  });
}

/** Each leaves a file in ~/ran if git obeys it. Then every file looks changed, so filters must run. */
const SABOTAGE = `
  printf '#!/bin/sh\\ntouch ~/ran\\ncat\\n' > built; chmod +x built
  arm() {
    for key in core.fsmonitor filter.x.clean filter.x.smudge filter.lfs.process diff.external \\
      diff.x.textconv core.alternateRefsCommand uploadpack.packObjectsHook; do
      git config -f "$1/config" $key "'$TOP/built'"
    done
    mkdir -p "$1/hooks" "$1/info"; echo '* filter=x diff=x' > "$1/info/attributes"
    for hook in post-checkout post-index-change reference-transaction; do cp "$TOP/built" "$1/hooks/$hook"; done
  }
  TOP=$PWD; touch -d 2001-01-01 a.txt api/b.txt`;

const sabotage = [
  ["its settings and hooks", "arm .git"],
  ["a commondir", "cp -r .git ~/decoy; arm ~/decoy; echo ~/decoy > .git/commondir"],
  ["a repository in its git folder", "cp -r .git ~/decoy; arm ~/decoy; mv ~/decoy .git/.git"],
  [
    "a filter of the person's that names a file",
    "echo '* filter=theirs' > .gitattributes; echo .gitattributes >> .gitignore",
  ],
  ["a program on a relative PATH", "cp built git"],
  ["a pipe for a ref", "mkfifo .git/refs/heads/pipe"],
  [
    "a nested repository",
    `git init -q in; cd in; ${commit("f")}; cd ..; git add in 2>&1
     printf '[submodule "in"]\\npath = in\\nignore = none\\n' > .gitmodules; git add .gitmodules
     git commit -qm In; arm in/.git; touch -d 2001-01-01 in/f`,
  ],
];

for (const [what, script] of sabotage) {
  test(`a job cannot make the listener's git run a program through ${what}`, async () => {
    await using rig = await repository();
    const { machine } = rig;
    await rig.sh("git config --global filter.theirs.clean ./built");
    const env = machine.environment({ PATH: `.:${machine.env.PATH}` });
    await using listener = await rig.policy({ env });
    const sabotaged = async (subject, first) => {
      using job = await listener.enter(subject);
      await rig.sh(`${first}\n${SABOTAGE}\n${script}`, job.directory);
      await diffOf(job.directory, env);
    };
    await sabotaged("dm:collected", commit("x"));
    await sabotaged("dm:caught-up", "");
    await sabotaged("dm:pruned", "");
    await rig.sh(commit("newer"));
    for (const subject of ["dm:collected", "dm:caught-up"]) {
      (await listener.enter(subject))[Symbol.dispose]();
    }
    rig.age();
    listener.policy.start({ spare: false });
    await listener[Symbol.asyncDispose]();
    ok(!exists(join(machine.userHome, "ran")));
    ok((await rig.collected()).some((files) => files.includes("x")));
  });
}

test("the sabotage does take effect on a plain git status", async () => {
  await using rig = await repository();
  await using listener = await rig.policy();
  using job = await listener.enter();
  await rig.sh(`${SABOTAGE}\narm .git; test ! -e ~/ran; git status; test -e ~/ran`, job.directory);
});

for (
  const [how, script] of [
    [
      "alternates",
      "echo ~/private/.git/objects >> .git/objects/info/alternates; cp ~/private/.git/refs/heads/main .git/refs/heads/x",
    ],
    [
      "links",
      "ln -s ~/private/.git/objects/pack .git/objects/pack; ln -s ~/private/.git/refs/heads/main .git/refs/heads/x",
    ],
    ["a link for its git folder", "rm -r .git; ln -s ~/private/.git .git"],
  ]
) {
  test(`a job cannot have another repository collected through ${how}`, async () => {
    await using rig = await repository();
    const secret = await rig.sh(
      `git init -qb main ~/private; cd ~/private; ${
        commit("secret")
      }; git repack -qad; git rev-parse HEAD`,
    );
    const settings = () => readText(join(rig.machine.userHome, "private/.git/config"));
    const before = settings();
    await using listener = await rig.policy();
    using job = await listener.enter();
    await rig.sh(`${script}; git cat-file -e ${secret}`, job.directory);
    await job.collect().catch((error) => strictEqual(error.code, "worktree_unusable"));
    await rejects(rig.sh(`git cat-file -e ${secret}`));
    strictEqual(settings(), before);
  });
}

test("a commit that would write into .git is not collected, and its worktree stays", async () => {
  await using rig = await repository();
  await using listener = await rig.policy();
  const forged = `tree=$(printf '100644 blob %s\\t.git\\n' $(git rev-parse HEAD:a.txt) | git mktree)
    git update-ref HEAD $(git commit-tree -p HEAD -m Forged $tree)`;
  await rejects(run(rig, listener, forged), /hasDotgit/);
  deepStrictEqual(await rig.branches(), []);
  await rejects(listener.enter(), { code: "worktree_unusable" });
});

test("the diff shows committed and uncommitted work, during a run and after pruning", async () => {
  await using rig = await repository();
  const env = rig.machine.environment();
  await using listener = await rig.policy();
  let directory;
  {
    using job = await listener.enter();
    directory = join(job.directory, "api");
    await rig.sh(
      `${commit("x")}; echo edit >> a.txt; git update-index --assume-unchanged a.txt
       echo new > new; echo 1 > built; rm api/b.txt; ln -s ~/.gitconfig link`,
      job.directory,
    );
    strictEqual(
      await diffText(directory, env, ["--name-status"]),
      "M\ta.txt\nD\tapi/b.txt\nA\tlink\nA\tnew\nA\tx\n",
    );
    doesNotMatch(await diffText(directory, env), /dev@example/);
    await rig.sh(
      "git update-index --no-assume-unchanged a.txt; git reset -q --hard; git clean -qf",
      job.directory,
    );
  }
  rig.age();
  await rig.job("");
  ok(!exists(directory));
  strictEqual(await diffText(directory, env, ["--name-status"]), "A\tx\n");
  strictEqual(await diffOf(rig.machine.work, env), undefined);
});

test("a piped diff applies, with binary and Latin-1 files", async () => {
  await using rig = await repository();
  const folder = await rig.job(String.raw`printf 'caf\351\n' > a.txt; printf '\0\1' > b.bin`);
  await rig.sh(`'${EXECUTABLE}' jobs diff ACME-1 | git apply
    cmp a.txt '${folder}/a.txt'; cmp b.bin '${folder}/b.bin'`);
});

test("a worktree starts from a given base, and says which commits its jobs made", async () => {
  await using rig = await repository();
  const base = await rig.sh("git rev-parse HEAD");
  await rig.sh(commit("unpushed"));
  await using listener = await rig.policy({ baseOf: () => base });
  {
    using job = await listener.enter();
    await rig.sh(`git switch -qc later; ${commit("later")}; git switch -q main`);
    const later = await rig.sh("git rev-parse later");
    await rig.sh(`test ! -e unpushed; git merge -q ${later}; ${commit("x")}`, job.directory);
    const { commit: made } = await job.collect();
    const place = await (await listener.policy.worktreesOf(SUBJECT)).placeOf(SUBJECT);
    deepStrictEqual(place.commitsByJobs(), new Set([made]));
  }
});

test("after a merge the worktree goes, unless it holds a draft, and work starts anew", async () => {
  await using rig = await repository();
  await using listener = await rig.policy();
  const first = await run(rig, listener, `${commit("x")}; echo 1 > draft`);
  const worktrees = await listener.policy.worktreesOf(SUBJECT);
  strictEqual(await worktrees.retire(SUBJECT), false);
  await run(rig, listener, "rm draft");
  await rig.sh(`git merge -q --squash ${first.branch}; git commit -qm Squashed`);
  strictEqual(await worktrees.retire(SUBJECT), true);
  deepStrictEqual(rig.folders(), []);
  const second = await run(rig, listener, commit("y"));
  deepStrictEqual(
    [second.branch, second.base, second.commits],
    [`${first.branch}-round-2`, await rig.sh("git rev-parse main"), 1],
  );
});

test("a base that the listener fetched is there for a follow-up, and is no job's work", async () => {
  await using rig = await repository();
  await rig.sh("git clone -q . ../origin; git remote add origin ../origin");
  await using listener = await rig.policy();
  await run(rig, listener, commit("x"));
  await rig.sh(`(cd ../origin; ${commit("upstream")}); git fetch -q origin`);
  const change = await run(rig, listener, "git merge -q --no-edit origin/main");
  deepStrictEqual([change.base, change.commits, change.files], [
    await rig.sh("git rev-parse origin/main"),
    2,
    1,
  ]);
});

test("a damaged record loses no commit, nor does one made by hand between runs", async () => {
  await using rig = await repository();
  const folder = await rig.job("", SUBJECT);
  await rig.sh(
    `${commit("x")}; for record in ../.records/*.json; do echo '{' > $record; done`,
    folder,
  );
  await rig.job("test -e x", SUBJECT);
  deepStrictEqual(await rig.collected(), [["x"]]);
});

test("a repository that a job adds in place is not obeyed by the person's git", async () => {
  await using rig = await repository();
  await rig.sh(`git init -q theirs; (cd theirs; ${commit("t")}); git add theirs 2>&1`);
  await using listener = await rig.policy({ wanted: "never" });
  await run(
    rig,
    listener,
    `${SABOTAGE}; git init -q in; (cd in; ${commit("f")}); git add in; arm in/.git`,
  );
  await rig.sh("git status; test ! -e ~/ran; ls theirs/.git/HEAD in/.git-*/HEAD");
});

test("so it is after a killed listener, while the person's new submodule stays", async () => {
  await using rig = await repository();
  await using listener = await rig.policy({ wanted: "never" });
  {
    using _killed = await listener.enter();
    await rig.sh(`${SABOTAGE}; git init -q in; (cd in; ${commit("f")}); git add in; arm in/.git`);
  }
  await rig.sh(`git init -q ~/lib; (cd ~/lib; ${commit("l")})
    git -c protocol.file.allow=always submodule -q add ~/lib lib; rm -f ~/ran`);
  using _next = await listener.enter();
  await rig.sh("git status; test ! -e ~/ran; ls lib/.git in/.git-*/HEAD");
});

test("a job whose commits cannot be collected has failed, and says where they are", async () => {
  await using rig = await repository();
  rig.papaya.events.assign();
  const { shown } = await rig.listen(`${commit("x")}; mv .git .git.old`);
  doesNotMatch(shown, /succeeded/);
  match(shown, /failed.*commits could not be collected/);
  match(shown, /stay in .*papaya-worktrees.*no longer a worktree/);
});

for (
  const [damage, script] of [
    ["its index", "echo junk > .git/index"],
    ["its HEAD", ": > .git/HEAD"],
    ["an object", `${commit("x")}; chmod -R u+w .git; truncate -s 0 .git/objects/??/*`],
  ]
) {
  test(`damage to ${damage} is the fault of one worktree, not of the listener`, async () => {
    await using rig = await repository();
    await using listener = await rig.policy();
    {
      using job = await listener.enter();
      await rig.sh(script, job.directory);
    }
    await rejects(listener.enter(), { code: "worktree_unusable" });
  });
}

test("in place, a job cannot supply hooks in a folder that is missing", async () => {
  await using rig = await repository();
  await rig.sh("git config core.hooksPath .husky/_");
  await using listener = await rig.policy({ wanted: "never" });
  {
    using job = await listener.enter();
    const open = [".husky/_/post-commit", "a.txt"]
      .filter((name) => !isWithin(join(job.directory, name), job.access.readOnly));
    deepStrictEqual(open, ["a.txt"]);
  }
  strictEqual(await rig.sh("ls -A"), ".git\n.gitignore\na.txt\napi");
});

for (
  const [script, refusal] of [
    ["mkdir hooks; rm -r .git/hooks; ln -s ../hooks .git/hooks", /\.git\/hooks is a link/],
    ["ln -s api tools; git config core.hooksPath tools/hooks", /tools is a link/],
    ["git config include.path ../team.gitconfig", /team\.gitconfig, which is missing/],
  ]
) {
  test(`in place, what a sandbox cannot guard is refused at start: ${script}`, async () => {
    await using rig = await repository();
    await rig.sh(script);
    await rejects(rig.policy({ wanted: "never" }), refusal);
    await using _withWorktrees = await rig.policy();
  });
}
