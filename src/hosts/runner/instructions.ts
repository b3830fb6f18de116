/**
 * A repository's written instructions. A host loads them together with the repository's hooks and
 * servers, so where a job refuses those, we pass the instructions on ourselves.
 *
 * @module
 */

import { existingPath, isInside, join } from "../../lib/paths.ts";
import { readText } from "../../lib/files.ts";
import { foldersDownTo } from "../../lib/git.ts";
import { clip } from "../../lib/text.ts";

const LONGEST = 32 * 1024;

/** We read outside the sandbox, so a link must not lead us to what the job may not see. */
export function isFileOf(top: string, path: string): boolean {
  const real = existingPath(path);
  return real !== undefined && isInside(real, top) && Deno.statSync(real).isFile;
}

/** In each folder from the repository's top down to `directory`, the first of `names`. */
export function instructionFiles(directory: string, names: readonly string[]): string[] {
  const folders = foldersDownTo(directory);
  return folders.flatMap((folder) =>
    names.map((name) => join(folder, name)).find((path) => isFileOf(folders[0]!, path)) ?? []
  );
}

/** The agent's context, then the repository's instructions. */
export function briefing(contextFile: string, files: readonly string[]): string {
  const sections = files.map((path) =>
    `# Instructions from ${path}\n\n${clip(readText(path) ?? "", LONGEST)}`
  );
  return [readText(contextFile) ?? "", ...sections].map((text) => text.trim()).join("\n\n");
}
