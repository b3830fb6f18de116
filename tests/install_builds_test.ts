import { deepStrictEqual, ok, strictEqual } from "node:assert";
import { basename, join } from "pathe";
import { DIST } from "../tools/build.ts";
import { connectedMachine } from "./support/connected_machine.ts";
import { Machine, until } from "../tools/machine.ts";
import { exists, filesIn, remove } from "../src/lib/files.ts";
import { binaryName, signalTree } from "../src/lib/platform.ts";
import { installFolder } from "../src/lib/self.ts";
import { Draft, removeReplaced } from "../src/install/draft.ts";
import { installBundles } from "../src/install/installation.ts";

function installer(machine) {
  const env = machine.environment();
  return {
    builds: () => filesIn(join(installFolder(env), "builds")),
    /** Installs a program that prints `word`, and returns what the installed one prints. */
    async install(word) {
      machine.write(join(machine.work, "main.js"), `console.log("${word}")`);
      const { stdout } = await machine.run([], { program: installBundles(env, machine.work) });
      return stdout.trim();
    },
  };
}

Deno.test("installing the same bundles again keeps the build that a listener may run from", async () => {
  await using machine = new Machine();
  const { builds, install } = installer(machine);
  await install("one");
  const first = builds();
  for (let again = 0; again < 3; again++) strictEqual(await install("one"), "one");
  deepStrictEqual(builds(), first);

  strictEqual(await install("two"), "two");
  ok(exists(first[0]));
});

Deno.test("a build that was cut short is not used again", async () => {
  await using machine = new Machine();
  const { builds, install } = installer(machine);
  await install("one");
  for (const path of filesIn(builds()[0])) if (basename(path) !== "main.js") remove(path);
  strictEqual(await install("one"), "one");
});

Deno.test("an install from source neither looks for a newer Deno nor poses as Node", async () => {
  await using machine = new Machine({
    DENO_NO_UPDATE_CHECK: undefined,
    DENO_DISABLE_NODE_SHIM: undefined,
  });
  machine.write(join(machine.work, "main.js"), "console.log(JSON.stringify(Deno.env.toObject()))");
  const program = installBundles(machine.environment(), machine.work);
  const { stdout } = await machine.run([], { program, env: { PATH: machine.bin } });
  const { PATH, DENO_NO_UPDATE_CHECK } = JSON.parse(stdout);
  deepStrictEqual([PATH, DENO_NO_UPDATE_CHECK], [machine.bin, "1"]);
});

Deno.test("a build is kept for as long as a listener runs from it", async () => {
  await using rig = connectedMachine();
  const { machine } = rig;
  const { builds, install } = installer(machine);
  const program = installBundles(machine.environment(), DIST);
  const [used] = builds();
  const listener = machine.start(["listen", "--run", machine.program("job", "")], { program });
  await listener.shows(/listening/);
  for (const word of ["one", "two", "three"]) await install(word);
  ok(exists(join(used, "listen.js")));

  // On Windows the listener runs below its launcher.
  signalTree(listener.pid, "SIGKILL");
  await listener.finished;
  await install("three");
  deepStrictEqual([exists(used), builds().length], [false, 3]);
});

Deno.test("replacing a program clears away what earlier updates had to leave", async () => {
  await using machine = new Machine();
  const name = binaryName("program");
  const put = (file) => machine.write(join(machine.work, file), "");
  const kept = [name, `${name}.old`, "other.1.old", `.0123abcd.${name}`].map(put);
  put(`${name}.1700000000000.old`);
  Deno.utimeSync(put(`.4567abcd.${name}`), 1, 1);
  using draft = new Draft(kept[0]);
  draft.install();
  deepStrictEqual(filesIn(machine.work).sort(), kept.sort());
});

Deno.test("a program is replaced while it runs, and can be cleared away once it has ended", async () => {
  await using machine = new Machine();
  const program = join(machine.work, binaryName("program"));
  Deno.copyFileSync(Deno.execPath(), program);
  const running = machine.start(["eval", "console.log('up'); setInterval(() => {}, 1000)"], {
    program,
  });
  await running.shows(/up/);
  using draft = new Draft(program);
  draft.install();
  strictEqual(Deno.statSync(program).size, 0);
  await running.kill();
  // Windows lets go of a program a moment after it has ended.
  await until(() => (removeReplaced(program), filesIn(machine.work).length === 1));
});
