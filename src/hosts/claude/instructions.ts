/**
 * The files of a repository that Claude Code takes as instructions. It would follow a link among
 * them out of the sandbox, so it is left to load none itself.
 *
 * @module
 */

import { readText } from "../../lib/files.ts";
import { foldersDownTo } from "../../lib/git.ts";
import { dirname, join, realPath, resolve } from "../../lib/paths.ts";
import { isLinkFree, walk } from "../../lib/tree.ts";
import { isFileOf } from "../runner/instructions.ts";

const MOST_FILES = 50;

/** What a file brings in with `@path`, which does not count in code. */
function importsOf(path: string): string[] {
  const prose = (readText(path) ?? "").replace(/```.*?```|`[^`\n]*`/gs, "");
  return Array.from(prose.matchAll(/(?<!\S)@(\S+)/g), ([, name]) => name!)
    .map((name) => resolve(dirname(path), name.replace(/[.,;:)]+$/, "")));
}

async function rulesIn(folder: string): Promise<string[]> {
  const rules = join(folder, ".claude/rules");
  const entries = isLinkFree(rules) ? await Array.fromAsync(walk(rules)) : [];
  return entries.map(({ path }) => path).filter((path) => path.endsWith(".md")).sort();
}

/** Those of each folder from the repository's top down to `directory`, and what they import. */
export async function claudeInstructions(directory: string): Promise<string[]> {
  const folders = foldersDownTo(directory);
  const isOwn = (path: string): boolean => isFileOf(folders[0]!, path);
  const found = new Set<string>();
  const add = (path: string): void => {
    if (found.size >= MOST_FILES || !isOwn(path) || found.has(realPath(path))) return;
    found.add(realPath(path));
    importsOf(path).forEach(add);
  };
  for (const folder of folders) {
    const main = ["CLAUDE.md", ".claude/CLAUDE.md"].map((name) => join(folder, name)).filter(isOwn);
    [...main.length ? main : [join(folder, "AGENTS.md")], ...await rulesIn(folder)].forEach(add);
  }
  return [...found];
}
