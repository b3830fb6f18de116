/**
 * `deno task package`: from compiled binaries, the release's files and both npm packages.
 *
 * @module
 */

import { assetName } from "../../src/install/releases.ts";
import { UserError } from "../../src/lib/errors.ts";
import { expandPath } from "../../src/lib/platform.ts";
import { ALL_PROGRAMS } from "../build.ts";
import { writeAssets } from "./assets.ts";
import { writePackage } from "./npm_packages.ts";
import { script } from "./script.ts";
import { RELEASE, SYSTEMS } from "./systems.ts";

await script({
  out: { value: "DIR", help: "The folder that compile wrote; by default release/" },
  partial: { help: "Allow missing binaries, as for a package that only builds from source" },
}, async ({ out, partial }, world) => {
  const folder = out ? expandPath(out, world) : RELEASE;
  const release = await writeAssets(folder);
  const missing = ALL_PROGRAMS
    .flatMap((program) => Object.keys(SYSTEMS).map((system) => assetName(program, system)))
    .filter((name) => !release.files[name]);
  if (missing.length && !partial) {
    throw new UserError(`The release lacks ${missing.join(", ")}.`, {
      hint: "Run deno task compile --all, or add --partial.",
    });
  }
  world.stdout.lines(ALL_PROGRAMS.map((program) => writePackage(folder, program, release)));
});
