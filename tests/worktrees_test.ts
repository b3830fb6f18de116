import { deepStrictEqual, match, notStrictEqual, ok, strictEqual } from "node:assert";
import { basename, dirname, join } from "pathe";
import { KEPT_COUNT } from "../src/jobs/worktrees/prune.ts";
import { exists, readText, remove } from "../src/lib/files.ts";
import { writeConnectedHome } from "../tools/connected.ts";
import { until } from "../tools/machine.ts";
import { needs } from "./support/needs.ts";
import { commit, repository, SUBJECT } from "./support/worktrees.ts";

const { test } = needs("git", "sh");

test("two jobs commit at once without touching each other or the checkout", async () => {
  await using rig = await repository();
  const { papaya, machine } = rig;
  machine.write(join(machine.work, "a.txt"), "the user's edit\n");
  papaya.events.assignMany(2);
  const bothHere = 'until [ "$(wc -l < ~/visited)" -ge 2 ]; do sleep 0.02; done';
  await rig.listen(`${bothHere}; ${commit("$PAPAYA_JOB_ID")}`, ["--max-concurrent", "2"]);

  const changes = (await rig.branches())
    .map((branch) => machine.git(["diff", "--name-only", "main", branch]));
  deepStrictEqual((await Promise.all(changes)).sort(), ["event-1", "event-2"]);
  strictEqual(await machine.git(["status", "--porcelain", "--branch"]), "## main\n M a.txt");
  deepStrictEqual(rig.visited().sort(), rig.folders());
});

test("worktrees are off for one job at a time, on request, and outside git", async () => {
  await using rig = await repository();
  const { work } = rig.machine;
  strictEqual(await rig.job("", undefined, []), work);
  strictEqual(await rig.job("", undefined, ["--max-concurrent", "2", "--no-worktrees"]), work);
  remove(join(work, ".git"));
  strictEqual(await rig.job("", undefined, ["--max-concurrent", "2"]), work);
  const { code, stderr } = await rig.listen("");
  match(stderr, /Worktrees need git and a repository.*\n.*--no-worktrees/);
  strictEqual(code, 2);
});

test("a follow-up finds its subject's work, even after the folder was deleted", async () => {
  await using rig = await repository();
  const first = await rig.job(`${commit("done")}; echo 1 > draft`, SUBJECT);
  await rig.machine.git(["commit", "--allow-empty", "-m", "Move on"]);
  strictEqual(await rig.job("test -f done -a -f draft", SUBJECT), first);
  remove(first);
  strictEqual(await rig.job("test -f done", SUBJECT), first);
});

test("a subject that changed nothing follows the checkout", async () => {
  await using rig = await repository();
  await rig.job("", SUBJECT);
  await rig.machine.run(["-c", commit("newer")], { program: "sh" });
  await rig.job("test -f newer", SUBJECT);
});

test("a job starts in the listener's folder within the worktree", async () => {
  await using rig = await repository();
  const flags = ["--worktrees", "--working-directory", join(rig.machine.work, "api")];
  strictEqual(await rig.job("test -f b.txt", SUBJECT, flags), join(rig.folders()[0], "api"));
});

test("any subject gets a worktree of its own inside the folder", async () => {
  await using rig = await repository();
  const subjects = ["dm:../../x", "dm:a b", "dm:a-b", "dm:--force", `dm:${"é😀x".repeat(40)}.lock`];
  for (const subject of subjects) rig.papaya.events.assign({ subject });
  await rig.listen("");
  strictEqual(rig.folders().length, subjects.length);
  deepStrictEqual(rig.visited().sort(), rig.folders());
});

test("the setup command runs once per worktree, and the repository's hooks never", async () => {
  await using rig = await repository();
  const { machine } = rig;
  machine.write(join(machine.work, ".git/hooks/post-checkout"), "#!/bin/sh\ntouch ~/hook", 0o755);
  const setup = '#!/bin/sh\ncat "$PAPAYA_CHECKOUT/a.txt" >> built';
  machine.write(join(machine.work, "uncommitted.sh"), setup, 0o755);
  const flags = ["--worktree-setup", "./uncommitted.sh"];
  await rig.job("", SUBJECT, flags);
  strictEqual(readText(join(await rig.job("", SUBJECT, flags), "built")), "a\n");
  ok(!exists(join(machine.userHome, "hook")));
});

test("a failed setup keeps the event, which later gets a fresh worktree", async () => {
  await using rig = await repository();
  rig.papaya.events.assign();
  rig.machine.script("setup", "touch half; echo 'no network'; exit 3");
  match((await rig.listen("", ["--worktree-setup", "setup"])).shown, /no network[^]*status 3/);
  deepStrictEqual(rig.visited(), []);
  rig.machine.script("setup", "true");
  const listener = rig.machine.start(["listen", "--run", "job", "--worktree-setup", "setup"]);
  await listener.shows(/succeeded/);
  ok(!exists(join(rig.visited()[0], "half")));
});

test("pruning removes old worktrees, but no work that is not collected", async () => {
  await using rig = await repository();
  const { machine } = rig;
  await machine.git(["config", "status.showUntrackedFiles", "no"]);
  const spared = [
    await rig.job("echo edit >> a.txt"),
    await rig.job("echo 1 > untracked"),
    await rig.job("echo edit >> a.txt; git stash -q"),
    await rig.job(`git init -q inner; (cd inner; ${commit("x")}); git add inner; git commit -m In`),
    await rig.job("touch .git/locked"),
  ];
  await rig.job("mkdir -p built/module; touch built/module/a.go; chmod -R a-w built");
  await rig.job(commit("merged"));
  await machine.git(["merge", await machine.git(["log", "--all", "--format=%H", "--", "merged"])]);
  await rig.job(commit("collected"), SUBJECT);

  rig.age();
  const latest = await rig.job("");
  deepStrictEqual(rig.folders(), [...spared, latest].sort());
  deepStrictEqual(await rig.collected(), [["collected"], ["inner"]]);
  // With one slot and no flag, a subject that has commits still gets a worktree.
  await rig.job(`test -f collected && ${commit("more")}`, SUBJECT, []);
  deepStrictEqual(await rig.collected(), [["collected", "more"], ["inner"]]);
});

test("pruning leaves alone a worktree whose job is still running", async () => {
  await using rig = await repository();
  const { papaya, machine } = rig;
  machine.script("slow", 'pwd >> ~/visited; [ "$PAPAYA_JOB_ID" != event-1 ] || exec sleep 600');
  const listener = machine.start(["listen", "--run", "slow", "--max-concurrent", "2"]);
  papaya.events.assignMany(2);
  await listener.shows(/succeeded/);
  await until(() => rig.visited().length === 2);
  rig.age();
  papaya.events.assign();
  await until(() => rig.visited().length === 3 && rig.folders().length === 2);
  ok(exists(/ACME-1\] Working in (.*), on/.exec(listener.stdout)[1]));
});

test("worktrees and their refs stay bounded however many subjects come", async () => {
  await using rig = await repository();
  rig.papaya.events.assignMany(KEPT_COUNT * 2);
  await rig.listen("", ["--max-concurrent", "4"]);
  strictEqual(new Set(rig.visited()).size, KEPT_COUNT * 2);
  strictEqual(rig.folders().length, KEPT_COUNT);
  const refs = await rig.machine.git(["for-each-ref", "--format=%(refname)"]);
  strictEqual(refs.match(/\/base$/gm).length, KEPT_COUNT);
  deepStrictEqual(await rig.branches(), []);
});

test("a damaged worktree is left as it is, and holds no other subject up", async () => {
  await using rig = await repository();
  const damaged = await rig.job("echo 1 > draft", SUBJECT);
  remove(join(damaged, ".git"));
  rig.age();
  rig.papaya.events.comment({ subject: SUBJECT });
  rig.papaya.events.assign();
  match((await rig.listen("")).shown, /no longer a worktree/);
  notStrictEqual(rig.visited().at(-1), damaged);
  ok(exists(join(damaged, "draft")));
});

test("a subject keeps its worktree when its follow-up finds the checkout free", async () => {
  await using rig = await repository();
  const first = await rig.job("echo 1 > draft", SUBJECT);
  strictEqual(await rig.job("test -f draft", SUBJECT, []), first);
});

test("two listeners never work in one folder at once", async () => {
  await using rig = await repository();
  const { papaya, machine } = rig;
  const other = papaya.connect({ agent: papaya.directory.addAgent("Other") });
  writeConnectedHome(machine.home, papaya, other);
  const agent = papaya.directory.agents.at(-1);
  machine.script("slow", "pwd >> ~/visited; until [ -e ~/go ]; do sleep 0.02; done");
  papaya.events.assign();
  machine.start(["listen", "--agent", "scout", "--run", "slow"]);
  await until(() => rig.visited().length === 1);

  papaya.events.assign({ agent });
  await rig.listen("", []);
  deepStrictEqual(rig.visited(), [machine.work, ...rig.folders()]);

  papaya.events.assign({ agent });
  const waiting = machine.start(["listen", "--once", "--run", "job", "--no-worktrees"]);
  await waiting.shows(/Waiting for another job to leave/);
  strictEqual(rig.visited().length, 2);
  machine.write(join(machine.userHome, "go"), "");
  await waiting.finished;
  deepStrictEqual(rig.visited().slice(2), [machine.work]);
});

const unservable = [
  [
    "a folder for them that cannot be made",
    /cannot be kept in.*\n.*PAPAYA_WORKTREES_DIR/,
    (machine) => {
      machine.env.PAPAYA_WORKTREES_DIR = join(machine.write(join(machine.root, "file"), ""), "in");
    },
  ],
  [
    "a sparse partial clone",
    /sparse checkout.*\n.*sparse-checkout disable.*--no-worktrees/,
    async (machine) => {
      await machine.git(["config", "remote.origin.promisor", "true"]);
      await machine.git(["sparse-checkout", "set", "api"]);
    },
  ],
  [
    "a filter that files are checked out through",
    /api\/b\.txt is checked out through the git filter "git-crypt".*\n.*--no-worktrees/,
    async (machine) => {
      machine.write(join(machine.work, ".gitattributes"), "b.txt filter=git-crypt\n");
      await machine.git(["config", "filter.git-crypt.smudge", "tr a-z b-za"]);
    },
  ],
  ["an old git", /git 2\.25 is too old.*\n.*--no-worktrees/, (machine) => {
    machine.script(
      "git",
      'case "$*" in *version) echo git version 2.25.1;; *) exec /usr/bin/git "$@";; esac',
    );
  }],
];

for (const [layout, refusal, arrange] of unservable) {
  test(`${layout} is refused at start, with the way out`, async () => {
    await using rig = await repository();
    await arrange(rig.machine);
    rig.papaya.events.assign();
    const { code, stderr } = await rig.listen("");
    match(stderr, refusal);
    strictEqual(code, 2);
    deepStrictEqual(rig.papaya.leases.history, []);
    await rig.listen("", ["--no-worktrees"]);
    deepStrictEqual(rig.visited(), [rig.machine.work]);
  });
}

test("a filter that no file has, or that only cleans, does not stop worktrees", async () => {
  await using rig = await repository({ ".gitattributes": "* filter=strip\n" });
  await rig.sh(`git config filter.unused.smudge false
    git config filter.strip.clean 'tr -d x'; git config filter.strip.smudge cat`);
  strictEqual(await rig.job(""), rig.folders()[0]);
});

for (
  const [layout, script, refusal, env] of [
    ["a separate git folder", "git init -q --separate-git-dir ../data", /core\.worktree/],
    ["a link for .git", "mv .git ../data; ln -s ../data .git", /core\.worktree/],
    ["settings that git cannot read", "echo '[' >> .git/config", /bad config/],
    ["no git on PATH", "true", /Install git/, { PATH: "/nowhere" }],
  ]
) {
  test(`a bundled runner does not fall back on the checkout, given ${layout}`, async () => {
    await using rig = await repository();
    await rig.sh(script);
    const error = await rig.policy({ env: rig.machine.environment(env) }).catch((error) => error);
    match(`${error.message} ${error.hint}`, refusal);
  });
}

test("the way out of a separate git folder works", async () => {
  await using rig = await repository();
  await rig.sh('git init -q --separate-git-dir ../data; git config core.worktree "$PWD"');
  await rig.job(commit("x"));
  deepStrictEqual(await rig.collected(), [["x"]]);
});

test("listeners with different client homes share a folder's lock", async () => {
  await using rig = await repository();
  const setting = { bundled: false, sandboxed: false };
  await using first = await rig.policy(setting);
  await using second = await rig.policy({ ...setting, home: join(rig.machine.root, "other") });
  using here = await first.enter("dm:first");
  using elsewhere = await second.enter("dm:second");
  deepStrictEqual([here.directory, elsewhere.directory], [rig.machine.work, ...rig.folders()]);
});

test("a linked worktree is migrated at start, with its index, branch and submodule", async () => {
  await using rig = await repository();
  const { machine } = rig;
  const folder = await rig.job("", SUBJECT);
  const branch = `papaya/${basename(folder)}`;
  remove(dirname(folder));
  await rig.sh(`git config --global protocol.file.allow always
    git init -q ~/lib; (cd ~/lib; ${
    commit("l")
  }); git submodule -q add ~/lib lib; git commit -qm Lib
    git worktree add -q -b ${branch} '${folder}'`);
  const record = join(dirname(folder), ".records", basename(folder));
  machine.write(`${record}.lock`, "");
  machine.write(
    `${record}.json`,
    JSON.stringify({ base: await rig.sh("git rev-parse HEAD"), usedAt: Date.now() }),
  );
  const look = "git status -sb; git log --format=%s; git -C lib log --format=%s";
  const before = await rig.sh(
    `git submodule -q update --init; (cd lib; ${commit("inner")}); ${
      commit("x")
    }; git switch -qc other
     echo 1 > staged; git add staged; echo 2 >> a.txt; echo 3 > untracked; ${look}`,
    folder,
  );

  await rig.listen("");
  strictEqual((await rig.sh("git worktree list")).split("\n").length, 1);
  strictEqual(await rig.sh(look, folder), before);
  await rig.job("git commit -qm Staged", SUBJECT);
  deepStrictEqual(await rig.branches(), [branch]);
  deepStrictEqual(await rig.collected(), [["staged", "x"]]);
});

test("a branch whose linked worktree was pruned is gone on from", async () => {
  await using rig = await repository();
  const folder = await rig.job(commit("x"), SUBJECT);
  remove(dirname(folder));
  await rig.job(commit("y"), SUBJECT);
  deepStrictEqual(await rig.collected(), [["x", "y"]]);
});
