import { deepStrictEqual, match, notStrictEqual, ok, strictEqual } from "node:assert";
import { globSync } from "node:fs";
import { join } from "pathe";
import { KEPT_COUNT } from "../src/jobs/worktrees/prune.ts";
import { exists, readText, remove } from "../src/lib/files.ts";
import { until } from "../tools/machine.ts";
import { connectedMachine } from "./support/connected_machine.ts";

async function repository() {
  const connected = connectedMachine();
  const { papaya, machine } = connected;
  await machine.repository({ "a.txt": "a\n", "api/b.txt": "b\n", ".gitignore": "built\n" });
  const top = join(machine.userHome, ".papaya-worktrees");
  const listen = async (script, flags = ["--worktrees"], options = {}) => {
    machine.script("job", `pwd >> ~/visited\n${script}`);
    const finished = await machine.run(["listen", "--once", "--run", "job", ...flags], options);
    return { ...finished, shown: finished.stdout + finished.stderr };
  };
  const visited = () => readText(join(machine.userHome, "visited"))?.trim().split("\n") ?? [];
  return {
    ...connected,
    listen,
    visited,
    folders: () => globSync("*/*", { cwd: top }).map((path) => join(top, path)).sort(),
    branches: async () => (await machine.git(["branch", "--list", "papaya/*"])).match(/papaya\S+/g),
    /** Runs one job, and returns where it ran. */
    async job(script, subject?, flags?) {
      papaya.events.assign({ subject });
      const { code, shown } = await listen(script, flags);
      strictEqual(code, 0, shown);
      match(shown, /succeeded/);
      return visited().at(-1);
    },
    /** Makes every worktree look unused for years. */
    age() {
      for (const path of globSync("*/.records/*.json", { cwd: top }).map((p) => join(top, p))) {
        const { base } = JSON.parse(readText(path));
        machine.write(path, JSON.stringify({ base, usedAt: 1 }));
      }
    },
  };
}

const commit = (name) => `echo 1 > ${name} && git add ${name} && git commit -qm ${name}`;
const SUBJECT = "work_item:11111111-2222-4333-8444-555555555555";

Deno.test("two jobs commit at once without touching each other or the checkout", async () => {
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

Deno.test("worktrees are off for one job at a time, on request, and outside git", async () => {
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

Deno.test("a follow-up finds its subject's work, even after the folder was deleted", async () => {
  await using rig = await repository();
  const first = await rig.job(`${commit("done")}; echo 1 > draft`, SUBJECT);
  await rig.machine.git(["commit", "--allow-empty", "-m", "Move on"]);
  strictEqual(await rig.job("test -f done -a -f draft", SUBJECT), first);
  remove(first);
  strictEqual(await rig.job("test -f done", SUBJECT), first);
});

Deno.test("a subject that changed nothing follows the checkout", async () => {
  await using rig = await repository();
  await rig.job("", SUBJECT);
  await rig.machine.run(["-c", commit("newer")], { program: "sh" });
  await rig.job("test -f newer", SUBJECT);
});

Deno.test("a job starts in the listener's folder within the worktree", async () => {
  await using rig = await repository();
  const flags = ["--worktrees", "--working-directory", join(rig.machine.work, "api")];
  strictEqual(await rig.job("test -f b.txt", SUBJECT, flags), join(rig.folders()[0], "api"));
});

Deno.test("any subject gets a worktree of its own inside the folder", async () => {
  await using rig = await repository();
  const subjects = ["dm:../../x", "dm:a b", "dm:a-b", "dm:--force", `dm:${"é😀x".repeat(40)}.lock`];
  for (const subject of subjects) rig.papaya.events.assign({ subject });
  await rig.listen("");
  strictEqual(rig.folders().length, subjects.length);
  deepStrictEqual(rig.visited().sort(), rig.folders());
});

Deno.test("the setup command runs once per worktree, and the repository's hooks never", async () => {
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

Deno.test("a failed setup keeps the event, which later gets a fresh worktree", async () => {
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

Deno.test("pruning removes old worktrees, but never uncommitted or unpushed work", async () => {
  await using rig = await repository();
  const { machine } = rig;
  await machine.git(["init", "-q", "--bare", "../origin.git"]);
  await machine.git(["remote", "add", "origin", join(machine.userHome, "origin.git")]);
  await machine.git(["config", "status.showUntrackedFiles", "no"]);
  const spared = [
    await rig.job("echo edit >> a.txt"),
    await rig.job("echo 1 > untracked"),
    await rig.job(commit("unpushed")),
    await rig.job(`git switch -q --detach; ${commit("detached")}`),
    await rig.job(`${commit("left")}; git switch -q --detach HEAD~`),
    await rig.job("git worktree lock ."),
  ];
  await rig.job("echo 1 > built");
  await rig.job(`${commit("pushed")} && git push -q origin HEAD`, SUBJECT);

  rig.age();
  const latest = await rig.job("");
  deepStrictEqual(rig.folders(), [...spared, latest].sort());
  strictEqual((await rig.branches()).length, spared.length + 2);
  await rig.job("test -f pushed", SUBJECT);
});

Deno.test("pruning leaves alone a worktree whose job is still running", async () => {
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
  ok(exists(/event-1\] Working in (.*), on/.exec(listener.stdout)[1]));
});

Deno.test("worktrees and branches stay bounded however many subjects come", async () => {
  await using rig = await repository();
  rig.papaya.events.assignMany(KEPT_COUNT * 5);
  const { stdout } = await rig.listen('echo "$(ls .. | wc -l) exist"', ["--max-concurrent", "4"]);
  strictEqual(new Set(rig.visited()).size, KEPT_COUNT * 5);
  ok(Math.max(...stdout.match(/\d+(?= exist)/g)) <= KEPT_COUNT * 3.5);
  strictEqual(rig.folders().length, KEPT_COUNT);
  strictEqual((await rig.branches()).length, KEPT_COUNT);
  strictEqual(
    Array.from(Deno.readDirSync(join(rig.machine.work, ".git/worktrees"))).length,
    KEPT_COUNT,
  );
});

Deno.test("a damaged worktree is left as it is, and holds no other subject up", async () => {
  await using rig = await repository();
  const damaged = await rig.job("echo 1 > draft; rm .git", SUBJECT);
  rig.age();
  rig.papaya.events.comment({ subject: SUBJECT });
  rig.papaya.events.assign();
  match((await rig.listen("")).shown, /no longer a worktree/);
  notStrictEqual(rig.visited().at(-1), damaged);
  ok(exists(join(damaged, "draft")));
});
