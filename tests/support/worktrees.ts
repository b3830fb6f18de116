import { match, strictEqual } from "node:assert";
import { globSync } from "node:fs";
import { join } from "pathe";
import { WorktreePolicy } from "../../src/jobs/worktrees/policy.ts";
import { readText } from "../../src/lib/files.ts";
import { connectedMachine } from "./connected_machine.ts";

export const SUBJECT = "work_item:11111111-2222-4333-8444-555555555555";
export const commit = (name) => `echo 1 > ${name} && git add ${name} && git commit -qm ${name}`;

const FILES = { "a.txt": "a\n", "api/b.txt": "b\n", ".gitignore": "built\n" };

/** A connected machine with a repository, and ways to run jobs in its worktrees. */
export async function repository(files = FILES, options = {}) {
  const connected = connectedMachine({}, options);
  const { papaya, machine } = connected;
  await machine.repository(files);
  const top = join(machine.userHome, ".papaya-worktrees");
  const listen = async (script, flags = ["--worktrees"], options = {}) => {
    machine.script("job", `set -e; pwd >> ~/visited\n${script}`);
    const finished = await machine.run(["listen", "--once", "--run", "job", ...flags], options);
    return { ...finished, shown: finished.stdout + finished.stderr };
  };
  const visited = () => readText(join(machine.userHome, "visited"))?.trim().split("\n") ?? [];
  const lines = async (...args) => (await machine.git(args)).split("\n").filter(Boolean);
  const branches = () => lines("branch", "--list", "papaya?*", "--format=%(refname:short)");
  return {
    ...connected,
    top,
    listen,
    visited,
    branches,
    folders: () => globSync("*/*", { cwd: top }).map((path) => join(top, path)).sort(),

    /** The files that each of our branches changes. */
    async collected() {
      const changes = (await branches()).map((name) =>
        lines("diff", "--name-only", `main...${name}`)
      );
      return (await Promise.all(changes)).sort();
    },

    /** Runs a script as the person, and returns what it printed. */
    async sh(script, cwd = machine.work, env = {}) {
      const { code, stdout, stderr } = await machine.run(["-ec", script], {
        program: "sh",
        cwd,
        env,
      });
      strictEqual(code, 0, stdout + stderr);
      return stdout.trim();
    },

    /** Runs one job, and returns where it ran. */
    async job(script, subject?, flags?) {
      papaya.events.assign({ subject });
      const { code, shown } = await listen(script, flags);
      strictEqual(code, 0, shown);
      match(shown, /succeeded/);
      return visited().at(-1);
    },

    /** The policy of a bundled runner's listener, in this process. */
    async policy(setting = {}) {
      const policy = await WorktreePolicy.open({
        directory: machine.work,
        repositories: [],
        wanted: "default",
        bundled: true,
        sandboxed: true,
        slots: 1,
        agent: "scout",
        home: machine.home,
        env: machine.environment(),
        onTrouble() {},
        ...setting,
      });
      const enter = (subject = SUBJECT, key?) =>
        policy.enter({ subject, key, directory: setting.directory ?? machine.work, note() {} });
      return { policy, enter, [Symbol.asyncDispose]: () => policy[Symbol.asyncDispose]() };
    },

    /** Makes every worktree look unused for years. */
    age() {
      for (const path of globSync("*/.records/*.json", { cwd: top }).map((p) => join(top, p))) {
        machine.write(path, JSON.stringify({ ...JSON.parse(readText(path)), usedAt: 1 }));
      }
    },
  };
}
