import { basename, join } from "../../lib/paths.ts";
import { lstat } from "../../lib/tree.ts";
import { entriesOf } from "./folders.ts";

const DEEPEST = 6;
const MOST_FOLDERS = 5000;
const LARGEST_BYTES = 20_000_000;
const DEPENDENCIES = ["node_modules", "vendor", "target", "__pycache__"];
const KEPT_DOT_FOLDERS = [".claude", ".agents", ".codex", ".venv"];

/** The paths of a project's files with a given name, nearest to its top first. */
export type ProjectFiles = (...names: string[]) => string[];

/** Looks through the project once. It passes over links, dependencies, and the very deep or large. */
export function surveyProject(root: string): ProjectFiles {
  const files: string[] = [];
  const queue = [{ folder: root, depth: 0 }];
  for (const { folder, depth } of queue) {
    const entries = entriesOf(folder).sort((a, b) => a.name < b.name ? -1 : 1);
    const isVenv = entries.some(({ name }) => name === "pyvenv.cfg");
    for (const { name, isFile, isDirectory } of entries) {
      if (isFile) files.push(join(folder, name));
      const isOwn = name.startsWith(".")
        ? KEPT_DOT_FOLDERS.includes(name)
        : !DEPENDENCIES.includes(name);
      if (isDirectory && isOwn && !isVenv && depth < DEEPEST && queue.length < MOST_FOLDERS) {
        queue.push({ folder: join(folder, name), depth: depth + 1 });
      }
    }
  }
  const byName = Map.groupBy(files, (path) => basename(path));
  return (...names) =>
    names.flatMap((name) => byName.get(name) ?? [])
      .filter((path) => (lstat(path)?.size ?? 0) <= LARGEST_BYTES);
}
