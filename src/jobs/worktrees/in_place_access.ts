/**
 * What a sandbox keeps read-only in the person's own folder: whatever git, an editor or a coding
 * agent would later run there.
 *
 * @module
 */

import type { DirectoryAccess } from "../../hosts/runner/sandbox.ts";
import type { Env } from "../../lib/env.ts";
import { usageError } from "../../lib/errors.ts";
import { filesIn, readText, remove } from "../../lib/files.ts";
import {
  basename,
  dirname,
  existingPaths,
  isInside,
  isWithin,
  join,
  outermost,
  resolve,
} from "../../lib/paths.ts";
import { expandPath, pathFolders } from "../../lib/platform.ts";
import { lstat } from "../../lib/tree.ts";
import { isEmptyTree, withFoldersFixed } from "./guard.ts";
import type { Repository } from "./repository.ts";

/** The settings of programs that manage hooks, which say what the hooks run. */
const HOOK_MANAGERS = [
  ...[".husky", ".githooks", ".pre-commit-config.yaml", ".lefthook", ".overcommit.yml"],
  ...["lefthook.yml", ".lefthook.yml", "lefthook-local.yml"],
];
/** Where editors and coding agents find programs to run. Each host guards only some. */
const TOOL_FOLDERS = [".claude", ".codex", ".cursor", ".gemini", ".idea", ".vscode"];
/** A `commondir` with this content changes nothing, and keeps a job from making one. */
const OWN_FOLDER = ".\n";
const NO_SERVERS = '{ "mcpServers": {}, "note": "Keeps a running job from adding one." }\n';

export interface Repositories {
  /** The one that the job's directory is in. */
  readonly own: Repository | undefined;
  /** Those inside the directory, which a job may not commit to. */
  readonly nested: readonly Repository[];
}

/** The files that a repository's settings take more settings from. */
function includesOf({ checkout, settings, env }: Repository): string[] {
  return settings.filter(({ key }) => /^include(if\..+)?\.path$/.test(key))
    .filter(({ scope, value }) => ["local", "worktree"].includes(scope) || /^[~/]/.test(value))
    .map(({ value }) => expandPath(value, { env, cwd: checkout.commonDir }));
}

function writableFor(directory: string, own: Repository | undefined): string[] {
  return [directory, ...own ? [own.checkout.commonDir, own.checkout.gitDir] : []];
}

/** `path` and each folder above it, outermost first. */
function stepsTo(path: string): string[] {
  return dirname(path) === path ? [path] : [...stepsTo(dirname(path)), path];
}

/** A sandbox cannot guard a link, and a stand-in for a missing file would be committed. */
export function checkGuardable(directory: string, { own, nested }: Repositories): void {
  const closed = nested.map(({ checkout }) => join(checkout.root, ".git"));
  const isOpen = (path: string): boolean =>
    isWithin(path, writableFor(directory, own)) && !isWithin(path, closed);
  const refuse = (problem: string, remedy: string): Error =>
    usageError(
      `Jobs cannot work in ${directory} itself: ${problem}, so a job could choose what your git runs.`,
      `${remedy}, or give jobs worktrees.`,
      "working_directory_refused",
    );
  for (const repository of own ? [own, ...nested] : nested) {
    const includes = includesOf(repository);
    const link = [repository.hooks, ...includes].flatMap(stepsTo)
      .find((path) => isOpen(path) && lstat(path)?.isSymlink);
    if (link) {
      throw refuse(`${link} is a link`, "Name what it leads to in core.hooksPath or include.path");
    }
    const missing = includes.find((path) => isOpen(path) && !lstat(path));
    if (missing) throw refuse(`git's settings include ${missing}, which is missing`, "Create it");
  }
}

/** The hooks and settings of a repository, wherever they are, and what they lead to. */
function programsOf(repository: Repository): string[] {
  const { checkout: { root, gitDir, commonDir }, hooks, settings } = repository;
  const scripts = settings.filter(({ key }) =>
    /^(filter|diff|merge|hook)\.|^core\.fsmonitor$/.test(key)
  )
    .flatMap(({ value }) => value.split(/\s+/)).map((word) => resolve(root, word))
    .filter((path) => isInside(path, root) && lstat(path)?.isFile);
  return [
    ...[hooks, ...filesIn(hooks), ...includesOf(repository), ...scripts],
    ...HOOK_MANAGERS.map((name) => join(root, name)),
    ...["hooks", "config", "config.worktree", "modules", "objects/info"].map((name) =>
      join(commonDir, name)
    ),
    ...filesIn(join(commonDir, "worktrees")).filter((state) => state !== gitDir),
    ...["commondir", "gitdir", "config.worktree"].map((name) => join(gitDir, name)),
    ...gitDir === commonDir ? [] : [join(commonDir, "HEAD"), join(commonDir, "index")],
    ...gitDir === join(root, ".git") ? [] : [join(root, ".git")],
    join(commonDir, "commondir"),
  ];
}

/** A sandbox can guard only what exists, so these stand in until `held` is disposed of. */
function reserve(path: string, content: string | undefined, held: DisposableStack): void {
  if (!lstat(dirname(path))) reserve(dirname(path), undefined, held);
  if (!lstat(dirname(path))?.isDirectory) return;
  if (!lstat(path)) {
    if (content === undefined) Deno.mkdirSync(path);
    else Deno.writeTextFileSync(path, content);
  } else if (["hooks", ...TOOL_FOLDERS].includes(basename(path))) return;
  held.defer(() => {
    const isOurs = lstat(path)?.isFile ? readText(path) === content : !content && isEmptyTree(path);
    if (isOurs) remove(path);
  });
}

export function accessIn(
  directory: string,
  env: Env,
  { own, nested }: Repositories,
  held: DisposableStack,
): DirectoryAccess {
  const repositories = [...own ? [own] : [], ...nested];
  checkGuardable(directory, { own, nested });
  const writable = writableFor(directory, own);
  const isWritable = (path: string): boolean => isWithin(path, writable);
  const guards = [...own?.checkout.root === directory ? [] : [".git"], ...TOOL_FOLDERS]
    .map((name) => join(directory, name));
  for (const folder of [...guards, ...repositories.map(({ hooks }) => hooks).filter(isWritable)]) {
    reserve(folder, undefined, held);
  }
  reserve(join(directory, ".mcp.json"), NO_SERVERS, held);
  if (own) {
    reserve(join(own.checkout.commonDir, "modules"), undefined, held);
    reserve(join(own.checkout.commonDir, "commondir"), OWN_FOLDER, held);
    reserve(join(own.checkout.gitDir, "config.worktree"), "", held);
  }
  const readOnly = existingPaths([
    ...guards,
    join(directory, ".mcp.json"),
    ...nested.map(({ checkout }) => join(checkout.root, ".git")),
    ...repositories.flatMap(programsOf),
    // Such as a venv's `bin`, where the person's shell would find a job's `git`.
    ...pathFolders(env).map((folder) => resolve(directory, folder)).filter((folder) =>
      folder !== directory
    ),
  ]).filter(isWritable);
  return withFoldersFixed({
    writable,
    readable: existingPaths(own ? [own.checkout.root, own.hooks, ...own.objectFolders()] : [])
      .filter((path) => !isWritable(path)),
    readOnly: outermost(readOnly),
  });
}
