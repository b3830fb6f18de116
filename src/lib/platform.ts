/**
 * Everything that differs between operating systems.
 *
 * @module
 */

import { resolve } from "pathe";
import { type Env, variable } from "./env.ts";
import { UserError } from "./errors.ts";

export const isWindows: boolean = Deno.build.os === "windows";

/** Signals that ask a process to end at once. Ctrl-C is SIGINT everywhere. */
export const TERMINATION_SIGNALS: readonly Deno.Signal[] = isWindows
  ? ["SIGBREAK"]
  : ["SIGTERM", "SIGHUP"];

export function userHome(env: Env): string {
  const home = variable(env, isWindows ? "USERPROFILE" : "HOME");
  if (home) return resolve(home);
  throw new UserError("The home folder is unknown.", {
    hint: `Set ${isWindows ? "USERPROFILE" : "HOME"}.`,
  });
}

/** An absolute path for one that a person wrote, which may start with `~`. */
export function expandPath(path: string, { env, cwd }: { env: Env; cwd: string }): string {
  return /^~($|[\\/])/.test(path)
    ? resolve(userHome(env), `.${path.slice(1)}`)
    : resolve(cwd, path);
}

export function pathFolders(env: Env): string[] {
  return (env.PATH ?? "").split(isWindows ? ";" : ":").filter(Boolean);
}

/** The full path of a program: from `cwd` if its name has a slash, else from `PATH`. */
export function findProgram(name: string, env: Env, cwd: string): string | undefined {
  const folders = /[\\/]/.test(name) ? [cwd] : pathFolders(env);
  const endings = isWindows && !/\.\w+$/.test(name)
    ? (env.PATHEXT ?? ".COM;.EXE;.BAT;.CMD").split(";")
    : [""];
  return folders
    .flatMap((folder) => endings.map((ending) => resolve(cwd, folder, name + ending)))
    .find(isExecutable);
}

function isExecutable(path: string): boolean {
  try {
    const { isFile, mode } = Deno.statSync(path);
    return isFile && (isWindows || ((mode ?? 0) & 0o111) !== 0);
  } catch {
    return false;
  }
}

export function processExists(pid: number): boolean {
  try {
    Deno.kill(pid, 0);
    return true;
  } catch (error) {
    return error instanceof Deno.errors.PermissionDenied;
  }
}

/** Signals the tree that `pid` leads, and says whether any of it was there. 0 only asks. */
export function signalTree(pid: number, signal: "SIGTERM" | "SIGKILL" | 0): boolean {
  if (isWindows) {
    if (signal === 0) return processExists(pid);
    const args = ["/PID", String(pid), "/T", "/F"];
    return new Deno.Command("taskkill", { args, stdout: "null", stderr: "null" })
      .outputSync().success;
  }
  try {
    Deno.kill(-pid, signal);
    return true;
  } catch {
    return false;
  }
}

/** The program that opens a link. No shell sees the link, so `&` in it is safe. */
export function browserCommand(url: string, env: Env): string[] {
  const chosen = variable(env, "BROWSER");
  if (chosen) return [chosen, url];
  if (isWindows) return ["rundll32", "url.dll,FileProtocolHandler", url];
  return [Deno.build.os === "darwin" ? "open" : "xdg-open", url];
}

/** Takes away what group and others may do. On Windows the profile folder's own rules apply. */
export function restrictToOwner(path: string): void {
  const { mode } = Deno.statSync(path);
  if (!isWindows && mode! & 0o077) Deno.chmodSync(path, mode! & 0o700);
}

/** Makes a rename in `folder` survive a power cut. Windows cannot open a folder to ask. */
export function syncDirectory(folder: string): void {
  if (isWindows) return;
  using handle = Deno.openSync(folder);
  handle.syncSync();
}
