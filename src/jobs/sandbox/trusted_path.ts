/**
 * The `PATH` of what runs in a job's directory but outside its sandbox: the host, and our git.
 *
 * A version manager's shim picks its program by files in the current folder, which a job can write.
 * So each shim is replaced by a script that asks the manager from a folder of ours.
 *
 * @module
 */

import type { Env } from "../../lib/env.ts";
import { readText, writeAtomic } from "../../lib/files.ts";
import {
  basename,
  dirname,
  isAbsolute,
  isWithin,
  join,
  joinPathList,
  realPath,
  resolve,
} from "../../lib/paths.ts";
import { findProgram, isWindows, pathFolders } from "../../lib/platform.ts";
import { quote } from "../../lib/shell.ts";
import { fileSafe } from "../../lib/text.ts";
import { entriesOf } from "./folders.ts";
import { jobHomes } from "./job_home.ts";

/** asdf, mise, and rbenv with its kin keep theirs in `shims`, and Volta in `bin`. */
const SHIMS = /\/shims$|\/\.?volta\/bin$/;
const MOVED_BY = { asdf: "ASDF_DATA_DIR", mise: "MISE_DATA_DIR" };

/** A program that the manager lacks is looked for further along `PATH`, as its shim would. */
function scriptFor(manager: string): string {
  return `#!/bin/sh
own=\${0%/*} name=\${0##*/} rest=$PATH:/usr/bin:/bin
program=$(cd "$own" && PATH=\${rest##*"$own":} &&
  { ${
    quote(manager, "sh")
  } which "$name" 2>/dev/null || command -v "$name"; }) && exec "$program" "$@"
echo "Your version manager has no global version of $name, and jobs use no project's." >&2
exit 127
`;
}

function replaceShims(shims: string, env: Env): string {
  const top = dirname(shims);
  const name = Object.entries(MOVED_BY).find(([, variable]) => env[variable] === top)?.[0] ??
    basename(top).replace(/^\./, "");
  const manager = findProgram(`./bin/${name}`, env, top) ?? findProgram(name, env, "/") ?? name;
  const folder = join(jobHomes(env), ".shims", fileSafe(shims));
  const [script, text] = [join(folder, ".script"), scriptFor(manager)];
  if (readText(script) !== text) writeAtomic(script, text, { mode: 0o700 });
  const linked = new Set(entriesOf(folder).map(({ name }) => name));
  for (const { name } of entriesOf(shims).filter(({ name }) => !linked.has(name))) {
    try {
      Deno.symlinkSync(script, join(folder, name));
    } catch (error) {
      // Another listener was first.
      if (!(error instanceof Deno.errors.AlreadyExists)) throw error;
    }
  }
  return folder;
}

/** `env` with a `PATH` on which nothing in `writable` decides what a name runs. */
export function withTrustedPath(env: Env, writable: readonly string[]): Env {
  const folders = pathFolders(env)
    .filter((folder) => isAbsolute(folder) && !isWithin(realPath(folder), writable));
  const trusted = { ...env, PATH: joinPathList(folders) };
  const replaced = folders.map((folder) =>
    !isWindows && SHIMS.test(resolve(folder)) ? replaceShims(resolve(folder), trusted) : folder
  );
  return { ...env, PATH: joinPathList([...new Set(replaced)]) };
}
