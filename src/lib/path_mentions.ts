/**
 * A folder's path where another program wrote it into a text.
 *
 * @module
 */

import type { System } from "./path_syntax.ts";
import { SYSTEM } from "./paths.ts";

/** Finds a resolved `folder`, but not a neighbour whose name starts the same. */
export function mentionsOf(folder: string, system: System = SYSTEM): RegExp {
  // In a string of Python or JSON, a backslash is doubled.
  const separator = system === "windows" ? String.raw`(/|\\{1,2})` : "(/)";
  const names = folder.split("/").map(RegExp.escape).join(separator);
  return new RegExp(`(?<![\\w.-])${names}(?![\\w.-])`, system === "windows" ? "gi" : "g");
}

/** Changes each mention of `from`, and keeps the separator that it was written with. */
export function replaceFolder(
  text: string,
  from: string,
  to: string,
  system: System = SYSTEM,
): string {
  return text.replace(mentionsOf(from, system), (_, separator) => to.split("/").join(separator));
}
