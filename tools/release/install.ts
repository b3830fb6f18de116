/**
 * `deno task install`: builds this checkout and installs it with a copy of Deno, so that it goes on
 * working without either. The npm package calls it with `--into` to fill its cache.
 *
 * @module
 */

import { join } from "pathe";
import { addRuntime, installBundles, putOnPath } from "../../src/install/installation.ts";
import { usageError } from "../../src/lib/errors.ts";
import { exists, remove } from "../../src/lib/files.ts";
import { DENO_RUN, DENO_VARIABLES, expandPath, launcherName } from "../../src/lib/platform.ts";
import { PROGRAM, VERSION } from "../../src/lib/self.ts";
import { ALL_PROGRAMS, build, type Program, PROGRAMS } from "../build.ts";
import { script } from "./script.ts";

async function buildPortable(program: Program, folder: string): Promise<void> {
  if (exists(folder)) throw usageError(`${folder} exists.`, "Give --into a new folder.");
  await build([program], folder);
  const bundle = join(PROGRAMS[program].folder, "main.js");
  const deno = addRuntime(folder, program, bundle);
  const flags = DENO_RUN.split(" ");
  const command = { launcher: launcherName(program), deno, flags, bundle, env: DENO_VARIABLES };
  Deno.writeTextFileSync(join(folder, "command.json"), JSON.stringify(command));
}

await script({
  into: { value: "DIR", help: "Only build, into a new folder that runs wherever it is moved" },
  program: { choices: ALL_PROGRAMS, help: "The program to build there" },
}, async ({ into, program = "papaya-agent" }, world) => {
  if (into) return await buildPortable(program, expandPath(into, world));
  if (program !== PROGRAM) throw usageError(`Only ${PROGRAM} is installed.`, "Add --into DIR.");
  const scratch = Deno.makeTempDirSync();
  try {
    await build([program], scratch);
    const executable = installBundles(world.env, scratch);
    world.stdout.line(`${PROGRAM} ${VERSION} is at ${executable}`);
    putOnPath(world, executable);
  } finally {
    remove(scratch);
  }
});
