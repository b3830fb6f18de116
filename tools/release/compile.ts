/**
 * `deno task compile`: standalone binaries from the same build that the tests run, with checksums.
 *
 * A compiler that exits 0 proves nothing, so a binary for this machine must do real work before it
 * is kept.
 *
 * @module
 */

import { join } from "pathe";
import { messageOf, UserError } from "../../src/lib/errors.ts";
import { remove } from "../../src/lib/files.ts";
import { expandPath, thisSystem } from "../../src/lib/platform.ts";
import { ALL_PROGRAMS, build, type Program } from "../build.ts";
import { writeAssets } from "./assets.ts";
import { compile } from "./compiler.ts";
import { script } from "./script.ts";
import { binaryPath, RELEASE, SYSTEMS } from "./systems.ts";
import { TRIALS } from "./trials.ts";

async function keepIfWorking(program: Program, output: string): Promise<void> {
  await TRIALS[program](output).catch((cause) => {
    remove(output);
    throw new UserError(`The compiled ${program} does not work: ${messageOf(cause)}`, {
      hint: "It has been deleted. Check DENORT_BIN, and that this Deno is the one in .dvmrc.",
    });
  });
}

await script({
  target: {
    choices: Object.keys(SYSTEMS),
    repeatable: true,
    help: "A system; by default this one",
  },
  all: { help: "Every system" },
  out: { value: "DIR", help: "Where to write; by default release/" },
}, async ({ target, all, out }, world) => {
  const folder = out ? expandPath(out, world) : RELEASE;
  const systems = all ? Object.keys(SYSTEMS) : target.length ? target : [thisSystem()];
  const bundles = join(folder, "bundles");
  await build(ALL_PROGRAMS, bundles);
  for (const system of systems) {
    for (const program of ALL_PROGRAMS) {
      const output = binaryPath(folder, program, system);
      await compile(bundles, program, system, output);
      if (system === thisSystem()) await keepIfWorking(program, output);
      world.stdout.line(`${output} (${system === thisSystem() ? "ran here" : "not run"})`);
    }
  }
  await writeAssets(folder);
  world.stdout.line(join(folder, "assets", "SHA256SUMS"));
});
