/**
 * Everything that differs between operating systems.
 *
 * @module
 */

import { type Env, variable } from "./env.ts";
import { UserError } from "./errors.ts";
import { extname, isAbsolute, join, nativePath, resolve, splitPathList } from "./paths.ts";
import { quote } from "./shell.ts";

export const isWindows: boolean = Deno.build.os === "windows";

/** Without them there is also no `ps`, `/bin/sh` or Ctrl-Z. */
export const HAS_PROCESS_GROUPS: boolean = !isWindows;

/** Whether the hosts can confine a job as the manual says. */
export const HAS_SANDBOX: boolean = !isWindows;

/** Where there are none, the profile folder's own rules keep a file private. */
export const HAS_FILE_MODES: boolean = !isWindows;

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
  return splitPathList(env.PATH ?? "");
}

/** What Windows can start, in the order that it looks. Any other file needs an interpreter named. */
const WINDOWS_PROGRAMS = [".com", ".exe", ".bat", ".cmd"];

/** A program of Windows' own, which by its bare name would be looked for in the current folder. */
export function systemProgram(name: string): string {
  return nativePath(join(Deno.env.get("SystemRoot") ?? "C:/Windows", "System32", name));
}

/** The full path of a program: from `cwd` if its name has a slash, else from `PATH`. */
export function findProgram(name: string, env: Env, cwd: string): string | undefined {
  const folders = /[\\/]/.test(name) ? [cwd] : pathFolders(env);
  const endings = isWindows && !WINDOWS_PROGRAMS.includes(extname(name).toLowerCase())
    ? WINDOWS_PROGRAMS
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
  if (!HAS_PROCESS_GROUPS) {
    if (signal === 0) return processExists(pid);
    const args = ["/PID", String(pid), "/T", "/F"];
    return new Deno.Command(systemProgram("taskkill.exe"), { args, stdout: "null", stderr: "null" })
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
  if (isWindows) return [systemProgram("rundll32.exe"), "url.dll,FileProtocolHandler", url];
  return [Deno.build.os === "darwin" ? "open" : "xdg-open", url];
}

/** Takes away what group and others may do. */
export function restrictToOwner(path: string): void {
  const { mode } = Deno.statSync(path);
  if (HAS_FILE_MODES && mode! & 0o077) Deno.chmodSync(path, mode! & 0o700);
}

/** Makes a rename in `folder` survive a power cut. Windows cannot open a folder to ask. */
export function syncDirectory(folder: string): void {
  if (isWindows) return;
  using handle = Deno.openSync(folder);
  handle.syncSync();
}

/** This machine as Node names it, such as `linux-x64`. Release files are named the same way. */
export function thisSystem(): string {
  return `${isWindows ? "win32" : Deno.build.os}-${
    Deno.build.arch === "aarch64" ? "arm64" : "x64"
  }`;
}

/** The file name of a compiled program, and that of a script that stands in for one. */
export function binaryName(name: string, system: string = thisSystem()): string {
  return system.startsWith("win32") ? `${name}.exe` : name;
}

export function launcherName(name: string): string {
  return isWindows ? `${name}.cmd` : name;
}

/**
 * By default V8 lets a busy process keep 100 MB of garbage. A smaller nursery than this one would
 * cost the pass-through a quarter of its rate, and one that starts smaller costs each start 3 ms
 * for a collection. The first use of a compiler costs as much, so those are kept for code that runs
 * more often than a hook's.
 */
export const ENGINE_FLAG = "--v8-flags=--min-semi-space-size=4,--max-semi-space-size=4," +
  "--heap-growing-percent=30,--no-sparkplug," +
  "--invocation-count-for-maglev=3000,--invocation-count-for-turbofan=10000";

/**
 * How Deno runs a bundle: with no regard to the folder that it is started in, and without reading
 * the bundles that it could import but does not.
 */
export const DENO_RUN = "run -A -q --no-config --no-lock --no-npm --no-code-cache " +
  `--unstable-lazy-dynamic-imports ${ENGINE_FLAG}`;

/** Without these, Deno asks its makers for updates, and gives our children a `node` that is Deno. */
export const DENO_VARIABLES = { DENO_NO_UPDATE_CHECK: "1", DENO_DISABLE_NODE_SHIM: "1" } as const;

/** A script that runs `bundle` with `deno`. Each path is absolute, or relative to the script. */
export function launcherScript(deno: string, bundle: string): string {
  const settings = Object.entries(DENO_VARIABLES).map(([name, value]) => `${name}=${value}`);
  if (isWindows) {
    const word = (path: string): string =>
      `"${isAbsolute(path) ? "" : "%~dp0"}${path.replaceAll("%", "%%")}"`;
    const run = `${word(deno)} ${DENO_RUN} ${word(bundle)} %*`;
    return ["setlocal", ...settings.map((setting) => `set ${setting}`), run]
      .map((line) => `@${line}\r\n`).join("");
  }
  const word = (path: string): string =>
    (isAbsolute(path) ? "" : '"${self%/*}"/') + quote(path, "sh");
  return [
    "#!/bin/sh",
    `self=$0; [ -L "$self" ] && self=$(readlink -f "$self")`,
    `case $self in */*) ;; *) self=./$self ;; esac`,
    `export ${settings.join(" ")}`,
    `exec ${word(deno)} ${DENO_RUN} ${word(bundle)} "$@"`,
    "",
  ].join("\n");
}

export interface UserFolders {
  /** Where a program is installed, each in a folder of its own. */
  programs: string;
  /** Where the npm packages keep their downloads. `npm-shim/lib/platform.js` must agree. */
  cache: string;
  /** The folder on `PATH` that takes a link. Windows has none, and links need privileges there. */
  commands?: string;
}

export function userFolders(env: Env): UserFolders {
  const folder = (name: string, usual: string): string => {
    const chosen = variable(env, name);
    return chosen && isAbsolute(chosen) ? resolve(chosen) : join(userHome(env), usual);
  };
  if (isWindows) {
    const local = folder("LOCALAPPDATA", "AppData/Local");
    return { programs: join(local, "Programs"), cache: local };
  }
  return {
    programs: folder("XDG_DATA_HOME", ".local/share"),
    cache: folder("XDG_CACHE_HOME", ".cache"),
    commands: folder("XDG_BIN_HOME", ".local/bin"),
  };
}

/** Deletes a file or folder, and says whether it could: Windows keeps a running program. */
export function removeProgram(path: string): boolean {
  try {
    Deno.removeSync(path, { recursive: true });
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return true;
    if (isWindows) return false;
    throw error;
  }
  return true;
}
