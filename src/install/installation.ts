/**
 * The lasting install: one path that hosts and services can name, whatever started us first.
 *
 * ```text
 * bin/papaya-agent   the binary, or a launcher for the newest build
 * builds/<id>/       for an install from source: Deno, the bundles and their launcher
 * install.json       the version
 * ```
 *
 * The executable is replaced by a rename, so a host never starts half of one.
 *
 * @module
 */

import { basename, dirname, join, resolve } from "pathe";
import type { Env } from "../lib/env.ts";
import { exists, ifExists, readText, remove, writeAtomic } from "../lib/files.ts";
import { isRecord, tryParse } from "../lib/json.ts";
import * as platform from "../lib/platform.ts";
import * as self from "../lib/self.ts";
import { randomHex } from "../lib/text.ts";
import type { World } from "../lib/world.ts";
import { isNewer } from "./versions.ts";

type Place = Pick<World, "env" | "stderr">;

/** A listener that is still running loads bundles from the build that it started in. */
const BUILDS_KEPT = 3;

/**
 * Installs this program if it runs from a place that will not last, and returns the path for
 * hosts' configs. A newer install is left as it is.
 */
export function installLasting(world: Place & { cwd: string }): string {
  const { env } = world;
  const source = self.temporaryExecutable(env);
  if (source) {
    const target = self.usualExecutable(env);
    const outdone = exists(target) && isNewer(installedVersion(env) ?? "", self.VERSION);
    if (!outdone) installFrom(env, source, target);
    putOnPath(world, target);
  }
  return self.lastingExecutable(world);
}

function installFrom(env: Env, source: string, target: string): void {
  if (!Deno.build.standalone && self.realPath(source) === self.realPath(self.ownExecutable())) {
    installBundles(env, dirname(source));
  } else {
    placeProgram(target, (draft) => Deno.copyFileSync(source, draft));
    recordVersion(env, self.VERSION);
  }
}

/** Installs the bundles in `folder` with a copy of the running Deno, and returns the launcher. */
export function installBundles(env: Env, folder: string): string {
  const builds = join(self.installFolder(env), "builds");
  const id = `${Date.now()}-${randomHex(8)}`;
  copyBuild(folder, join(builds, id));
  const target = self.installedExecutable(env, "launcher");
  const script = platform.launcherScript(
    `../builds/${id}/${platform.binaryName("deno")}`,
    `../builds/${id}/main.js`,
  );
  placeProgram(target, (draft) => Deno.writeTextFileSync(draft, script));
  recordVersion(env, self.VERSION);
  const others = Array.from(Deno.readDirSync(builds), ({ name }) => name)
    .filter((name) => name !== id).sort().reverse();
  for (const name of others.slice(BUILDS_KEPT - 1)) platform.removeProgram(join(builds, name));
  return target;
}

/** Fills `into` with all that `papaya-agent` needs to run from there. */
export function copyBuild(folder: string, into: string): void {
  const deno = platform.binaryName("deno");
  Deno.mkdirSync(into, { recursive: true });
  for (const { name } of Deno.readDirSync(folder)) {
    if (name.endsWith(".js")) Deno.copyFileSync(join(folder, name), join(into, name));
  }
  Deno.copyFileSync(Deno.execPath(), join(into, deno));
  const launcher = join(into, platform.launcherName(self.PROGRAM));
  writeAtomic(launcher, platform.launcherScript(deno, "main.js"), { mode: 0o755 });
}

/** A private name beside `target` that keeps its ending, so that it can be run and then renamed. */
export function draftOf(target: string): string {
  Deno.mkdirSync(dirname(target), { recursive: true });
  return join(dirname(target), `.${randomHex(8)}.${basename(target)}`);
}

function placeProgram(target: string, write: (draft: string) => void): void {
  const draft = draftOf(target);
  try {
    write(draft);
    Deno.chmodSync(draft, 0o755);
    {
      using file = Deno.openSync(draft, { write: true });
      file.syncSync();
    }
    platform.replaceProgram(draft, target);
  } finally {
    remove(draft);
  }
}

const recordPath = (env: Env): string => join(self.installFolder(env), "install.json");

export function installedVersion(env: Env): string | undefined {
  const record = tryParse(readText(recordPath(env)) ?? "");
  return isRecord(record) && typeof record.version === "string" ? record.version : undefined;
}

export function recordVersion(env: Env, version: string): void {
  writeAtomic(recordPath(env), `${JSON.stringify({ format: 1, version })}\n`, { mode: 0o644 });
}

/** The link to the installed executable in the user's folder of commands, if we made one. */
export function ownLink(env: Env): string | undefined {
  const link = linkPath(env);
  if (!link || !ifExists(() => Deno.lstatSync(link))?.isSymlink) return undefined;
  return Deno.readLinkSync(link).startsWith(`${self.installFolder(env)}/`) ? link : undefined;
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
  else if (self.realPath(found) !== self.realPath(target)) {
    stderr.line(`Installed in ${folder}, but ${found} comes first on your PATH.`);
  }
}
