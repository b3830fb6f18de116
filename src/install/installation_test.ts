import { deepStrictEqual, ok, strictEqual } from "node:assert";
import { basename, join } from "pathe";
import { Machine } from "../../tools/machine.ts";
import { exists, filesIn, remove } from "../lib/files.ts";
import { installFolder } from "../lib/self.ts";
import { installBundles } from "./installation.ts";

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
