/**
 * A host's sandbox keeps some files of a project read-only, and puts placeholders where they are
 * missing. Left alone, git would commit the placeholders. After a change of branch it would commit
 * the files that it could not update too, and so revert them.
 *
 * @module
 */

import { join, relative } from "pathe";
import { remove, writeAtomic } from "../../lib/files.ts";
import { findCheckout } from "../../lib/git.ts";
import type { HostSetting } from "./runner.ts";
import { type SandboxPolicy, withGitSettings } from "./sandbox.ts";

/** A path as a gitignore pattern that matches only itself. */
export function literalPattern(path: string): string {
  return path.replace(/[*?[\]]/g, "\\$&");
}

const SPARSE = `sparseCheckout = true
sparseCheckoutCone = false
[sparse]
expectFilesOutsideOfPatterns = true`;

/** The policy, with the git settings that keep the host's protected `names` out of commits. */
export function protecting(
  policy: SandboxPolicy,
  { directory, scratch }: HostSetting,
  names: readonly string[],
): SandboxPolicy {
  const checkout = findCheckout(directory);
  if (!checkout) return policy;
  const write = (path: string, lines: string[]): string => {
    remove(path);
    writeAtomic(path, [...lines, ""].join("\n"), { durable: false });
    return path;
  };
  const patterns = names.map((name) =>
    `/${literalPattern(relative(checkout.root, join(directory, name)))}`
  );
  // Git takes one global ignore file, so ours must repeat the person's.
  const ignore = write(join(scratch, "git-ignore"), [policy.gitIgnore, ...patterns]);
  // Outside a sparse checkout's patterns git goes by its index, and not by the files.
  if (policy.ownsGitData) {
    write(join(checkout.gitDir, "info/sparse-checkout"), ["/*", ...patterns.map((p) => `!${p}`)]);
  }
  const settings = write(join(scratch, "git-config"), [
    "[core]",
    `excludesFile = ${JSON.stringify(ignore)}`,
    policy.ownsGitData ? SPARSE : "",
  ]);
  // A project's tests may make repositories of their own.
  const onlyHere = `includeIf.gitdir:${literalPattern(checkout.gitDir)}.path`;
  return { ...policy, variables: withGitSettings(policy.variables, [[onlyHere, settings]]) };
}
