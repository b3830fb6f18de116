/**
 * On Linux, Claude Code's sandbox keeps certain files from being created by mounting a device in
 * their place. `git add -A` fails on those, so a job's git is told to ignore them.
 *
 * @module
 */

import { join, relative, resolve } from "pathe";
import { type Env, variable } from "../../lib/env.ts";
import { exists, readText, writeAtomic } from "../../lib/files.ts";
import { findCheckout } from "../../lib/git.ts";
import { findProgram, userHome } from "../../lib/platform.ts";
import { capture } from "../../lib/process.ts";
import type { HostSetting } from "../runner/runner.ts";

const PLACEHOLDERS = [
  ...[".bash_profile", ".bashrc", ".profile", ".zprofile", ".zshrc", ".ripgreprc"],
  ...[".gitconfig", ".gitmodules", ".idea", ".vscode", ".mcp.json", ".claude/*"],
];

/** A path as a gitignore pattern that matches only itself. */
export function literalPattern(path: string): string {
  return path.replace(/[*?[\]]/g, "\\$&");
}

/** Git takes one global ignore file, so ours must repeat the user's. */
async function usersOwnPatterns(cwd: string, env: Env): Promise<string> {
  const argv = ["git", "config", "--path", "core.excludesFile"];
  const configHome = variable(env, "XDG_CONFIG_HOME") ?? join(userHome(env), ".config");
  const chosen = (await capture({ argv, cwd, env })).stdout.trim();
  return readText(chosen ? resolve(cwd, chosen) : join(configHome, "git", "ignore")) ?? "";
}

/** The variables that make it so. */
export async function ignorePlaceholders({ directory, scratch, env }: HostSetting): Promise<Env> {
  const root = findCheckout(directory)?.root;
  if (Deno.build.os !== "linux" || !root || !findProgram("git", env, directory)) return {};
  const prefix = root === directory ? "" : `/${literalPattern(relative(root, directory))}`;
  const patterns = PLACEHOLDERS.filter((name) => !exists(join(directory, name)))
    .map((name) => `${prefix}/${name}`);
  const path = join(scratch, "git-ignore");
  const text = [await usersOwnPatterns(root, env), ...patterns, ""].join("\n");
  writeAtomic(path, text, { durable: false });
  const index = Number(env.GIT_CONFIG_COUNT) || 0;
  return {
    GIT_CONFIG_COUNT: String(index + 1),
    [`GIT_CONFIG_KEY_${index}`]: "core.excludesFile",
    [`GIT_CONFIG_VALUE_${index}`]: path,
  };
}
