/**
 * Pointing copied dependencies at the worktree. Installers write the checkout's full path into
 * scripts, links and the files through which Python finds an editable install.
 *
 * @module
 */

import { type Env, variable } from "../../lib/env.ts";
import { filesIn, readText, writeAtomic } from "../../lib/files.ts";
import { mentionsOf, replaceFolder } from "../../lib/path_mentions.ts";
import {
  basename,
  dirname,
  isAbsolute,
  isInside,
  isWithin,
  join,
  joinPathList,
  realPath,
  relative,
  resolve,
  splitPathList,
} from "../../lib/paths.ts";
import { pathFolders } from "../../lib/platform.ts";
import { quote } from "../../lib/shell.ts";
import type { TreeEntry } from "../../lib/tree.ts";

const IMPORT_HOOK = /\.(pth|egg-link)$|\/_+editable_[^/]*\.py$/;
const SCRIPT = /\/(\.?bin|Scripts)\/[^/]+$|\/(pyvenv\.cfg|direct_url\.json)$/;
/** pnpm installs everything again if this names another folder. */
const INSTALL_STATE = /\/\.pnpm-workspace-state[^/]*\.json$/;
/** Scripts are small, and a program of this size is not worth reading. */
const LARGEST_SCRIPT = 256 * 1024;
/** Older kernels cut a `#!` line here. */
const LONGEST_SHEBANG = 127;

/** `content` with each mention of the folder `from` changed to `to`. Only text is changed. */
export function replacePath(content: Uint8Array, from: string, to: string): Uint8Array {
  if (content.includes(0)) return content;
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(content);
  const changed = replaceFolder(text, from, to);
  if (changed === text || text.includes("\ufffd")) return content;
  const [line, program, flags] = /^#!(\S*\/(?:python|pypy)[\d.]*)( .*)?\n/.exec(text) ?? [];
  const moved = program && replaceFolder(program, from, to);
  if (!line || !moved || (!/\s/.test(moved) && moved.length < LONGEST_SHEBANG)) {
    return new TextEncoder().encode(changed);
  }
  // The kernel cannot start such a path. To Python, the line for the shell is a string.
  const start = `#!/bin/sh\n'''exec' ${quote(moved, "sh")}${flags ?? ""} "$0" "$@"\n' '''\n`;
  return new TextEncoder().encode(start + changed.slice(changed.indexOf("\n") + 1));
}

/** Whether a file names `folder`, so that its copy must be changed. */
export function namesFolder({ path, info }: TreeEntry, folder: string): boolean {
  if (info.isSymlink) {
    const target = Deno.readLinkSync(path);
    return isAbsolute(target) && isInside(resolve(target), folder);
  }
  const mayName = info.isFile && info.size < LARGEST_SCRIPT &&
    [IMPORT_HOOK, SCRIPT, INSTALL_STATE].some((pattern) => pattern.test(path));
  return mayName && mentionsOf(folder).test(readText(path) ?? "");
}

/** Where a relative link leads, if that is outside `folders`, so that a copy of it would not. */
export function linkOutOf({ path, info }: TreeEntry, folders: string[]): string | undefined {
  const written = info.isSymlink && Deno.readLinkSync(path);
  if (!written || isAbsolute(written)) return undefined;
  const target = resolve(dirname(path), written);
  return isWithin(target, folders) ? undefined : target;
}

export function relink(path: string, target: string): void {
  Deno.removeSync(path);
  Deno.symlinkSync(target, path);
}

/** Makes the file or link at `path` name the folder `to` where it named `from`. */
export function relocate(path: string, from: string, to: string): void {
  const { isSymlink, mode } = Deno.lstatSync(path);
  if (isSymlink) return relink(path, join(to, relative(from, Deno.readLinkSync(path))));
  const content = replacePath(Deno.readFileSync(path), from, to);
  writeAtomic(path, content, { mode: mode ?? undefined, durable: false });
}

export function sitePackagesOf(environment: string): string[] {
  return [...filesIn(join(environment, "lib")), join(environment, "Lib")]
    .filter((folder) => /^(python|pypy|Lib)/.test(basename(folder)))
    .map((folder) => join(folder, "site-packages"));
}

/** The checkout's folders from which a Python environment imports editable installs. */
function editableFolders(environment: string, checkout: string): string[] {
  return sitePackagesOf(environment).flatMap(filesIn).filter((path) => IMPORT_HOOK.test(path))
    .flatMap((path) => {
      const text = readText(path) ?? "";
      // A finder names each package, and the other files the folder that holds it.
      return path.endsWith(".py")
        ? Array.from(text.matchAll(/['"]((?:\/|\w:)[^'"]+)['"]/g), ([, folder]) => dirname(folder!))
        : text.split(/\r?\n/).filter(isAbsolute);
    }).filter((folder) => isInside(folder, checkout));
}

/** The listener's variables that lead into the checkout, as they must be for the worktree. */
export function relocatedVariables(
  env: Env,
  checkout: string,
  worktree: string,
): Record<string, string> {
  const moved = (path: string): string =>
    isAbsolute(path) && isInside(realPath(path), checkout)
      ? join(worktree, relative(checkout, realPath(path)))
      : path;
  const python = variable(env, "VIRTUAL_ENV") ?? variable(env, "CONDA_PREFIX");
  // An environment elsewhere is not copied, so the worktree's code is put ahead of its installs.
  const editable = python && moved(python) === python ? editableFolders(python, checkout) : [];
  const lists = {
    PATH: pathFolders(env),
    PYTHONPATH: [...splitPathList(env.PYTHONPATH ?? ""), ...new Set(editable)],
    VIRTUAL_ENV: [env.VIRTUAL_ENV ?? ""],
    CONDA_PREFIX: [env.CONDA_PREFIX ?? ""],
  };
  return Object.fromEntries(
    Object.entries(lists).filter(([, paths]) => paths.some((path) => moved(path) !== path))
      .map(([name, paths]) => [name, joinPathList(paths.map(moved))]),
  );
}
