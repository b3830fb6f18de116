/**
 * A host's sandbox keeps some files of a project read-only, and puts placeholders where they are
 * missing. Left alone, git would commit the placeholders, and after a change of branch the stale
 * files too.
 *
 * @module
 */

import { join, relative } from "pathe";
import { filesIn, ifExists, readText, remove, writeAtomic } from "../../lib/files.ts";
import { findCheckout } from "../../lib/git.ts";
import type { HostSetting } from "./runner.ts";
import { type SandboxPolicy, withGitSettings } from "./sandbox.ts";

/** A path as a gitignore pattern that matches only itself. */
export function literalPattern(path: string): string {
  return path.replace(/[*?[\]]/g, "\\$&");
}

/** A sandbox that is killed leaves its placeholders behind: empty files that nobody may write. */
function clearPlaceholders(directory: string, gitDir: string | undefined): void {
  const isFolder = (path: string): boolean => !!ifExists(() => Deno.lstatSync(path))?.isDirectory;
  const folders = [join(directory, ".claude"), ...gitDir ? [gitDir] : []].filter(isFolder);
  const dotFiles = filesIn(directory).filter((path) => relative(directory, path).startsWith("."));
  for (const path of [...dotFiles, ...folders.flatMap(filesIn)]) {
    const entry = ifExists(() => Deno.lstatSync(path));
    if (entry?.isFile && entry.size === 0 && (entry.mode! & 0o222) === 0) remove(path);
  }
}

/** The policy, with the git settings that keep the host's protected `names` out of commits. */
export function protecting(
  policy: SandboxPolicy,
  { directory, scratch }: HostSetting,
  names: readonly string[],
): SandboxPolicy {
  const checkout = findCheckout(directory);
  if (Deno.build.os === "linux") clearPlaceholders(directory, checkout?.gitDir);
  if (!checkout) return policy;
  const patterns = names.map((name) =>
    `/${literalPattern(relative(checkout.root, join(directory, name)))}`
  );
  // Git takes one global ignore file, so ours must repeat the person's.
  const own = readText(join(policy.variables.HOME!, ".config/git/ignore")) ?? "";
  const ignore = join(scratch, "git-ignore");
  writeAtomic(ignore, [own, ...patterns, ""].join("\n"), { durable: false });
  return {
    ...policy,
    variables: withGitSettings(policy.variables, [["core.excludesFile", ignore]]),
  };
}
