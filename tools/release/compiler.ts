import { join } from "pathe";
import { messageOf, UserError } from "../../src/lib/errors.ts";
import { ENGINE_FLAG } from "../../src/lib/platform.ts";
import { copyAddon, deno, type Program, PROGRAMS } from "../build.ts";
import { SYSTEMS } from "./systems.ts";

/** Makes one binary from a folder of bundles. Success does not show that it runs. */
export async function compile(
  bundles: string,
  program: Program,
  system: string,
  output: string,
): Promise<void> {
  const needsAddon = program === "pacerelle-mcp";
  // Permissions are all granted: it runs any program, and calls Windows through FFI.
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
}
