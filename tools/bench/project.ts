/** A project with 20,000 files of dependencies, and the spare worktree that a listener keeps of it. @module */

import { globSync } from "node:fs";
import { join } from "pathe";
import { readText } from "../../src/lib/files.ts";
import type { Machine } from "../machine.ts";

export const SOURCES: Record<string, string> = Object.fromEntries(
  Array.from({ length: 100 }, (_, at) => [`src/${at}`, `${at}\n`]),
);
export const PACKAGES: string[] = Array.from({ length: 400 }, (_, at) => `p${at}`);
const MODULES_IN_EACH = 49;
export const LAST_FILE = `node_modules/${PACKAGES.at(-1)}/lib/${MODULES_IN_EACH - 1}.js`;

export function writePackage(machine: Machine, folder: string, name: string): void {
  machine.write(join(folder, "package.json"), JSON.stringify({ name, version: "1.0.0" }));
  for (let at = 0; at < MODULES_IN_EACH; at++) {
    machine.write(join(folder, `lib/${at}.js`), `exports.${name} = ${at};\n`.repeat(200));
  }
}

export function worktreesFolder(machine: Machine): string {
  return join(machine.userHome, ".papaya-worktrees");
}

export function hasSpare(machine: Machine): boolean {
  const top = worktreesFolder(machine);
  return globSync("*/.records/.spare.json", { cwd: top })
    .some((path) => JSON.parse(readText(join(top, path))!).unfinished === false);
}
