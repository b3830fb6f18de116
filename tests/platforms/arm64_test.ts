import { strictEqual } from "node:assert";
import { cpSync } from "node:fs";
import { join } from "pathe";
import { remove } from "../../src/lib/files.ts";
import { launcherScript } from "../../src/lib/platform.ts";
import { shellLine } from "../../src/lib/shell.ts";
import { ALL_PROGRAMS, copyAddon, DIST, PROGRAMS } from "../../tools/build.ts";
import { Machine } from "../../tools/machine.ts";
import { arm64Deno } from "../../tools/peers/mod.ts";
import { TRIALS } from "../../tools/release/trials.ts";

for (const program of ALL_PROGRAMS) {
  Deno.test(`${program} passes its release trial on arm64`, async () => {
    await using machine = new Machine();
    const deno = machine.script("deno", `exec ${shellLine(await arm64Deno(), "sh")} "$@"`);
    const { stdout } = await machine.run(["eval", "console.log(Deno.build.arch)"], {
      program: deno,
    });
    strictEqual(stdout, "aarch64\n");

    const copy = join(machine.root, "dist");
    cpSync(DIST, copy, { recursive: true });
    remove(join(copy, "prebuilds"));
    copyAddon("linux-arm64", copy);
    const launcher = launcherScript(deno, join(PROGRAMS[program].folder, "main.js"));
    await TRIALS[program](machine.write(join(copy, program), launcher, 0o755));
  });
}
