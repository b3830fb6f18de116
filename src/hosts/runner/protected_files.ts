/**
 * A host's sandbox keeps some files of a project read-only, and puts placeholders where they are
 * missing. Left alone, git would commit the placeholders. After a change of branch it would commit
 * the files that it could not update too, and so revert them.
 *
 * @module
 */

import { remove, writeAtomic } from "../../lib/files.ts";
import { findCheckout, foldersDownTo } from "../../lib/git.ts";
import { isInside, join, relative } from "../../lib/paths.ts";
import type { HostSetting } from "./runner.ts";
import { type SandboxPolicy, withGitSettings } from "./sandbox.ts";

/** A path as a gitignore pattern that matches only itself. */
export function literalPattern(path: string): string {
  return path.replace(/[\\*?[\]]| $/g, "\\$&");
}

/** Outside a sparse checkout's patterns git goes by its index, and not by the files. */
const SPARSE = `sparseCheckout = true
sparseCheckoutCone = false
[sparse]
expectFilesOutsideOfPatterns = true`;
/** The person's own index must not be made sparse. This does the same for files that exist. */
const AS_STAGED = '[filter "as-staged"]\nclean = git cat-file blob :%f';

/**
 * The policy, with the git settings that keep the host's protected files out of commits: `names` in
 * the job's directory, `above` in each folder over it, and what the policy itself keeps read-only.
 */
export function protecting(
  policy: SandboxPolicy,
  { directory, scratch }: HostSetting,
  names: readonly string[],
  above: readonly string[] = [],
): SandboxPolicy {
  const checkout = findCheckout(directory);
  if (!checkout) return policy;
  const write = (path: string, lines: string[]): string => {
    remove(path);
    writeAtomic(path, [...lines, ""].join("\n"), { durable: false });
    return path;
  };
  const patterns = foldersDownTo(directory)
    .flatMap((folder) => (folder === directory ? names : above).map((name) => join(folder, name)))
    .concat(policy.readOnly.filter((path) => isInside(path, checkout.root)))
    .map((path) => relative(checkout.root, path)).filter((subpath) =>
      !subpath.split("/").includes(".git")
    )
    .map((subpath) => `/${literalPattern(subpath)}`);
  // Git takes one global file of each kind, so ours must repeat the person's.
  const ignore = write(join(scratch, "git-ignore"), [policy.gitIgnore, ...patterns]);
  const lines = ["[core]", `excludesFile = ${JSON.stringify(ignore)}`];
  if (policy.ownsGitData) {
    write(join(checkout.gitDir, "info/sparse-checkout"), ["/*", ...patterns.map((p) => `!${p}`)]);
    lines.push(SPARSE);
  } else {
    const filtered = patterns.flatMap((pattern) => [pattern, `${pattern}/**`])
      .map((pattern) => `${JSON.stringify(pattern)} filter=as-staged`);
    const attributes = write(join(scratch, "git-attributes"), [policy.gitAttributes, ...filtered]);
    lines.push(`attributesFile = ${JSON.stringify(attributes)}`, AS_STAGED);
  }
  const settings = write(join(scratch, "git-config"), lines);
  // A project's tests may make repositories of their own.
  const onlyHere = `includeIf.gitdir:${literalPattern(checkout.gitDir)}.path`;
  return { ...policy, variables: withGitSettings(policy.variables, [[onlyHere, settings]]) };
}
