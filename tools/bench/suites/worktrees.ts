/** How soon a job can start in a new worktree, and what a worktree adds to a job. @module */

import { strictEqual } from "node:assert";
import { globSync } from "node:fs";
import { dirname, join } from "pathe";
import { readText, remove } from "../../../src/lib/files.ts";
import { requireProgram } from "../../../src/lib/process.ts";
import { writeConnectedHome } from "../../connected.ts";
import { spawnPapaya } from "../../local-papaya/spawn.ts";
import { Machine, until } from "../../machine.ts";
import type { Bench, Contender, Suite } from "../suite.ts";

const FILES = Object.fromEntries(Array.from({ length: 100 }, (_, at) => [`src/${at}`, `${at}\n`]));
const PACKAGES = 400;
const FILES_IN_EACH = 50;
const LAST_FILE = `node_modules/p${PACKAGES - 1}/lib/${FILES_IN_EACH - 2}.js`;
const READY = "A worktree with 20,000 files of dependencies is ready";
const BY_HAND = "`git worktree add` and `npm ci`";

async function shell(machine: Machine, script: string): Promise<void> {
  const { code, stderr } = await machine.run(["-ec", script], { program: "sh" });
  strictEqual(code, 0, stderr);
}

/** Installs from a registry on loopback, which leaves npm's cache warm. */
async function installDependencies(machine: Machine): Promise<void> {
  const folder = join(machine.root, "packages");
  const names = Array.from({ length: PACKAGES }, (_, at) => `p${at}`);
  for (const name of names) {
    const inside = join(folder, name, "package");
    machine.write(join(inside, "package.json"), JSON.stringify({ name, version: "1.0.0" }));
    for (let at = 0; at < FILES_IN_EACH - 1; at++) {
      machine.write(join(inside, `lib/${at}.js`), `exports.${name} = ${at};\n`.repeat(200));
    }
  }
  await shell(
    machine,
    `cd '${folder}'; for name in *; do tar czf $name.tgz -C $name package; done`,
  );
  await using registry = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    ({ url }) => new Response(Deno.readFileSync(join(folder, new URL(url).pathname))),
  );
  const dependencies = Object.fromEntries(
    names.map((name) => [name, `http://127.0.0.1:${registry.addr.port}/${name}.tgz`]),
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
  await machine.repository({ ...FILES, ".gitignore": "node_modules\n" });
  await installDependencies(machine);
  machine.script("job", `test -f ${LAST_FILE} && echo "ready in $PWD"`);
  const top = join(machine.userHome, ".papaya-worktrees");
  const hasSpare = (): boolean =>
    globSync("*/.records/.spare.json", { cwd: top })
      .some((path) => JSON.parse(readText(join(top, path))!).unfinished === false);

  /** From the listener's word that the job has started, to the job's first output. */
  const ours = (spare: boolean): Contender => async () => {
    remove(top);
    await papaya.control("putOnCall");
    if (!spare) await papaya.control("assignMany", { count: 1 });
    const listener = machine.start([
      "listen",
      "--run",
      "job",
      "--worktrees",
      ...spare ? [] : ["--once"],
    ]);
    if (spare) await until(hasSpare, "a spare", 300_000);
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
    await machine.repository(FILES);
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
