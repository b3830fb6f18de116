/**
 * Where worktrees are kept: outside the client's home, which a job's sandbox hides.
 *
 * @module
 */

import { type Env, variable } from "../../lib/env.ts";
import { basename, join } from "../../lib/paths.ts";
import { expandPath, userHome } from "../../lib/platform.ts";
import { sha256Hex, slug } from "../../lib/text.ts";

export const FOLDER_VARIABLE = "PAPAYA_WORKTREES_DIR";

/** Holds a folder for each checkout. */
export function worktreesTop(env: Env, cwd: string): string {
  const chosen = variable(env, FOLDER_VARIABLE);
  return chosen ? expandPath(chosen, { env, cwd }) : join(userHome(env), ".papaya-worktrees");
}

/** Readable, safe as a path and a branch, and different for different `identity`. */
async function nameFor(label: string, identity: string): Promise<string> {
  return `${slug(slug(label).slice(0, 48))}-${(await sha256Hex(identity)).slice(0, 8)}`;
}

export function folderName(directory: string): Promise<string> {
  return nameFor(basename(directory), directory);
}

/** Two agents may work on one subject at once, so the name has both. */
export function subjectName(agent: string, subject: string): Promise<string> {
  const label = `${agent}-${subject.replace(/(?<=[0-9a-f]{8})-[0-9a-f-]{27}/, "")}`;
  return nameFor(label, `${agent} ${subject}`);
}
