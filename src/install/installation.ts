/**
 * The lasting install: one path that hosts and services can name, whatever started us first.
 *
 * ```text
 * bin/papaya-agent   the binary, or a launcher for the newest build
 * builds/<id>/       for an install from source: Deno, the bundles and their launcher
 * ```
 *
 * @module
 */

import { type Env, variable } from "../lib/env.ts";
import { exists, filesIn, ifExists, readText, writeAtomic } from "../lib/files.ts";
import * as platform from "../lib/platform.ts";
import { basename, dirname, isInside, join, realPath, resolve } from "../lib/paths.ts";
import * as self from "../lib/self.ts";
import { randomHex } from "../lib/text.ts";
import type { World } from "../lib/world.ts";
import { Draft } from "./draft.ts";
import { isNewer, versionOf } from "./versions.ts";

type Place = Pick<World, "env" | "stderr">;

/** Besides those in use. A launcher may have been read, and its build not yet started. */
const BUILDS_KEPT = 3;

/**
 * Installs this program if it runs from a place that will not last, and returns the path for
 * hosts' configs. A newer install is left as it is, and `PAPAYA_AGENT_BIN` replaces all of this.
 */
export function installLasting(world: Place & { cwd: string }): string {
  const { env } = world;
  const source = self.temporaryExecutable(env);
  if (source && !variable(env, "PAPAYA_AGENT_BIN")) {
    const target = self.usualExecutable(env);
    // Not our own version: the variable that names `source` may have been inherited.
    const installed = versionOf(target);
    if (!installed || !isNewer(installed, versionOf(source) ?? "")) {
      installFrom(env, source, target);
    }
    putOnPath(world, target);
  }
  return self.lastingExecutable(world);
}

function installFrom(env: Env, source: string, target: string): void {
  if (!Deno.build.standalone && realPath(source) === realPath(self.ownExecutable())) {
    installBundles(env, dirname(source));
  } else {
    using draft = new Draft(target);
    Deno.copyFileSync(source, draft.path);
    draft.install();
  }
}

/** Installs the bundles in `folder` with a copy of the running Deno, and returns the launcher. */
export function installBundles(env: Env, folder: string): string {
  const builds = join(self.installFolder(env), "builds");
  const bundles = filesIn(folder).filter((path) => path.endsWith(".js"));
  // Each `connect` installs, and Deno is too large to copy again for nothing.
  const newest = filesIn(builds).sort().at(-1);
  const id = basename(newest && holds(newest, bundles) ? newest : addBuild(builds, bundles));
  const target = self.installedExecutable(env, "launcher");
  using draft = new Draft(target);
  const [from, deno] = [`../builds/${id}`, platform.binaryName("deno")];
  Deno.writeTextFileSync(draft.path, platform.launcherScript(`${from}/${deno}`, `${from}/main.js`));
  draft.install();
  const older = filesIn(builds).sort().slice(0, -BUILDS_KEPT);
  for (const build of older) {
    if (basename(build) !== id && !isInUse(build)) platform.removeProgram(build);
  }
  return target;
}

/** Each process that runs from a build shares a lock on its `main.js`. */
function isInUse(build: string): boolean {
  using main = ifExists(() => Deno.openSync(join(build, "main.js"), { write: true }));
  return main !== undefined && !main.tryLockSync(true);
}

function addBuild(builds: string, bundles: readonly string[]): string {
  const build = join(builds, `${Date.now()}-${randomHex(8)}`);
  Deno.mkdirSync(build, { recursive: true });
  for (const path of bundles) Deno.copyFileSync(path, join(build, basename(path)));
  addRuntime(build, self.PROGRAM, "main.js");
  return build;
}

/** Whether `build` is whole, with these bundles and this Deno. Its launcher is written last. */
function holds(build: string, bundles: readonly string[]): boolean {
  const sizeOf = (path: string): number | undefined => ifExists(() => Deno.statSync(path).size);
  return exists(join(build, platform.launcherName(self.PROGRAM))) &&
    sizeOf(join(build, platform.binaryName("deno"))) === sizeOf(Deno.execPath()) &&
    bundles.every((path) => readText(path) === readText(join(build, basename(path))));
}

/** Makes a folder of bundles run wherever it is moved, and returns the name of its Deno. */
export function addRuntime(folder: string, program: string, bundle: string): string {
  const deno = platform.binaryName("deno");
  Deno.copyFileSync(Deno.execPath(), join(folder, deno));
  const launcher = join(folder, platform.launcherName(program));
  writeAtomic(launcher, platform.launcherScript(deno, bundle), { mode: 0o755 });
  return deno;
}

/** The link to the installed executable in the user's folder of commands, if we made one. */
export function ownLink(env: Env): string | undefined {
  const link = linkPath(env);
  if (!link || !ifExists(() => Deno.lstatSync(link))?.isSymlink) return undefined;
  return isInside(resolve(dirname(link), Deno.readLinkSync(link)), self.installFolder(env))
    ? link
    : undefined;
}

function linkPath(env: Env): string | undefined {
  const { commands } = platform.userFolders(env);
  return commands && join(commands, self.PROGRAM);
}

/** Links `target` into the user's folder of commands, and says so if typing its name will fail. */
export function putOnPath({ env, stderr }: Place, target: string): void {
  const link = linkPath(env);
  if (link && !ownLink(env)) {
    try {
      Deno.mkdirSync(dirname(link), { recursive: true });
      Deno.symlinkSync(target, link);
    } catch {
      // The name is taken, as by the Python client, or the folder is read-only.
    }
  }
  const folder = dirname(ownLink(env) ?? target);
  // npx puts its own folders on PATH for this run only.
  const lasting = platform.pathFolders(env).filter((each) => !/node_modules[\\/]\.bin$/.test(each));
  const found = lasting.map((each) => platform.findProgram(resolve(each, self.PROGRAM), env, "/"))
    .find(Boolean);
  if (!found) stderr.line(`Installed. To run ${self.PROGRAM} by name, add ${folder} to your PATH.`);
  else if (realPath(found) !== realPath(target)) {
    stderr.line(`Installed in ${folder}, but ${found} comes first on your PATH.`);
  }
}
