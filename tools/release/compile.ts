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
import { ENGINE_FLAG, expandPath, thisSystem } from "../../src/lib/platform.ts";
import { ALL_PROGRAMS, build, copyAddon, deno, type Program, PROGRAMS } from "../build.ts";
import { writeAssets } from "./assets.ts";
import { script } from "./script.ts";
import { binaryPath, RELEASE, SYSTEMS } from "./systems.ts";
import { TRIALS } from "./trials.ts";

async function compile(
  bundles: string,
  program: Program,
  system: string,
  output: string,
): Promise<void> {
  const needsAddon = program === "pacerelle-mcp";
  await deno([
    ...["compile", "-A", "--no-config", "--no-lock", "--no-check", "--no-npm", "--no-code-cache"],
    ...needsAddon ? [`--include=${copyAddon(system, bundles)}`] : [],
    ENGINE_FLAG,
    `--target=${SYSTEMS[system]}`,
    `--output=${output}`,
    join(bundles, PROGRAMS[program].folder, "main.js"),
  ]).catch((cause) => {
    throw new UserError(`Could not compile ${program} for ${system}. ${messageOf(cause)}`, {
      hint: "Compiling downloads a runtime from dl.deno.land. deno task install does not.",
    });
  });
  if (system !== thisSystem()) return;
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
      world.stdout.line(`${output} (${system === thisSystem() ? "ran here" : "not run"})`);
    }
  }
  await writeAssets(folder);
  world.stdout.line(join(folder, "assets", "SHA256SUMS"));
});
