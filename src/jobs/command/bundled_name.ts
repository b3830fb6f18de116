import type { Env } from "../../lib/env.ts";
import { basename } from "../../lib/paths.ts";
import { findProgram } from "../../lib/platform.ts";

/** The word that stands for the bundled Claude runner where a command is expected. */
export const BUNDLED_RUNNER = "papaya-claude-runner";

/**
 * Configs from the Python client name its script by a path that goes when it is uninstalled. A
 * script that is still there may have been edited, so it is run like any other command.
 */
export function namesBundledRunner(
  [program = ""]: readonly string[],
  env: Env,
  cwd: string,
): boolean {
  return basename(program, ".sh") === BUNDLED_RUNNER && !findProgram(program, env, cwd);
}
