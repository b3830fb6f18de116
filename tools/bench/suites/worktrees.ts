/** How soon a job can start in a new worktree, and what a worktree adds to a job. @module */

import { strictEqual } from "node:assert";
import { dirname, join } from "pathe";
import { remove } from "../../../src/lib/files.ts";
import { requireProgram } from "../../../src/lib/process.ts";
import { writeConnectedHome } from "../../connected.ts";
import { spawnPapaya } from "../../local-papaya/spawn.ts";
import { Machine, until } from "../../machine.ts";
import {
  hasSpare,
  LAST_FILE,
  PACKAGES,
  SOURCES,
  worktreesFolder,
  writePackage,
} from "../project.ts";
import type { Bench, Contender, Suite } from "../suite.ts";

const READY = "A worktree with 20,000 files of dependencies is ready";
const BY_HAND = "`git worktree add` and `npm ci`";

async function shell(machine: Machine, script: string): Promise<void> {
  const { code, stderr } = await machine.run(["-ec", script], { program: "sh" });
  strictEqual(code, 0, stderr);
}

/** Installs from a registry on loopback, which leaves npm's cache warm. */
async function installDependencies(machine: Machine): Promise<void> {
  const folder = join(machine.root, "packages");
  for (const name of PACKAGES) writePackage(machine, join(folder, name, "package"), name);
  await shell(
    machine,
    `cd '${folder}'; for name in *; do tar czf $name.tgz -C $name package; done`,
  );
  await using registry = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    ({ url }) => new Response(Deno.readFileSync(join(folder, new URL(url).pathname))),
  );
  const dependencies = Object.fromEntries(
    PACKAGES.map((name) => [name, `http://127.0.0.1:${registry.addr.port}/${name}.tgz`]),
  );
  machine.write(join(machine.work, "package.json"), JSON.stringify({ dependencies }));
  await shell(machine, "npm install; git add -A; git commit -qm Install");
}

async function readiness(bench: Bench): Promise<void> {
  await using papaya = await spawnPapaya({ record: false });
  const npm = requireProgram("npm", Deno.env.toObject(), Deno.cwd());
  await using machine = new Machine({
    PAPAYA_API_URL: papaya.url,
    npm_config_audit: "false",
    npm_config_fund: "false",
    npm_config_update_notifier: "false",
  });
  machine.env.PATH += `:${dirname(npm)}`;
  writeConnectedHome(machine.home, papaya, await papaya.control("connect"));
  await machine.repository({ ...SOURCES, ".gitignore": "node_modules\n" });
  await installDependencies(machine);
  machine.script("job", `test -f ${LAST_FILE} && echo "ready in $PWD"`);

  /** From the listener's word that the job has started, to the job's first output. */
  const ours = (spare: boolean): Contender => async () => {
    remove(worktreesFolder(machine));
    await papaya.control("putOnCall");
    if (!spare) await papaya.control("assignMany", { count: 1 });
    const listener = machine.start([
      "listen",
      "--run",
      "job",
      "--worktrees",
      ...spare ? [] : ["--once"],
    ]);
    if (spare) await until(() => hasSpare(machine), "a spare", 300_000);
    // With a spare, the time for the event to arrive counts too.
    else await listener.shows(/ started: /);
    const start = performance.now();
    if (spare) await papaya.control("assignMany", { count: 1 });
    await until(() => /ready in/.test(listener.stdout), () => listener.stderr, 300_000);
    const ms = performance.now() - start;
    await listener.shows(/ succeeded /);
    await (spare ? listener.kill() : listener.finished);
    return { ms };
  };
  const byHand: Contender = async () => {
    const start = performance.now();
    await shell(
      machine,
      `git worktree add -q --detach ~/tree; cd ~/tree; npm ci --offline; test -f ${LAST_FILE}`,
    );
    const ms = performance.now() - start;
    await shell(machine, "git worktree remove --force ~/tree");
    return { ms };
  };
  await bench.compare({
    name: READY,
    rounds: 3,
    warmUp: false,
    contenders: { "with a spare": ours(true), "without one": ours(false), [BY_HAND]: byHand },
    targets: [{ metric: "ms", timesBetter: 10, than: [BY_HAND] }],
  });
}

function perJob(count: number, flag: string): Contender {
  return async () => {
    await using papaya = await spawnPapaya({ record: false });
    await using machine = new Machine({ PAPAYA_API_URL: papaya.url });
    writeConnectedHome(machine.home, papaya, await papaya.control("connect"));
    await machine.repository(SOURCES);
    await papaya.control("assignMany", { count });
    const start = performance.now();
    const { stderr } = await machine.run(["listen", "--once", "--run", "test -f src/0", flag]);
    const ms = (performance.now() - start) / count;
    strictEqual(stderr.match(/ succeeded /g)?.length, count);
    return { ms };
  };
}

export default {
  title: "Worktrees",
  async run(bench) {
    if (bench.wants(READY)) await readiness(bench);
    for (const count of [50, 500]) {
      await bench.compare({
        name: `Each of ${count} new subjects, in a repository of 100 files`,
        rounds: 1,
        warmUp: false,
        contenders: {
          "`--worktrees`": perJob(count, "--worktrees"),
          "`--no-worktrees`": perJob(count, "--no-worktrees"),
        },
      });
    }
  },
} satisfies Suite;
