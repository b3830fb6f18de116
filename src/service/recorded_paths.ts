/**
 * The paths that a service records must still work after a reboot, with no terminal around them.
 *
 * @module
 */

import type { Env } from "../lib/env.ts";
import { usageError } from "../lib/errors.ts";
import { isAbsolute, isInside, isWithin, realPath, resolve } from "../lib/paths.ts";
import { userHome } from "../lib/platform.ts";
import type { ServiceManager } from "./manager.ts";

const TEMPORARY = ["/tmp", "/var/folders", "/run/user", "/dev/shm", "/dev/fd", "/proc"];
/** fnm makes a link there for each shell, wherever it keeps its state. */
const PER_SHELL = /\/fnm_multishells\//;

function isTemporary(path: string, env: Env): boolean {
  const home = realPath(userHome(env));
  const folders = [...TEMPORARY, env.XDG_RUNTIME_DIR ?? ""].filter(isAbsolute)
    // One that holds the home lasts as long as the service's own file does.
    .filter((folder) => !isInside(home, realPath(folder)))
    .flatMap((folder) => [resolve(folder), realPath(folder)]);
  return PER_SHELL.test(path) || isWithin(path, folders);
}

/** `path`, or where it leads if only that will last, or `undefined` if that will not last either. */
export function lastingPath(path: string, env: Env): string | undefined {
  const real = realPath(path);
  if (isTemporary(real, env)) return undefined;
  return isTemporary(path, env) ? real : path;
}

/** Throws for the first of `paths` that the service could not count on. */
export function requireUsable(paths: readonly string[], manager: ServiceManager, env: Env): void {
  for (const path of paths) {
    const lasting = lastingPath(path, env);
    if (lasting !== path) {
      throw usageError(
        `A service cannot rely on ${path}, which may be gone after a logout or a reboot.`,
        lasting ? `Name it as ${lasting}.` : "Move it to a folder that lasts, such as your home.",
      );
    }
    const closed = manager.closedFolders(env)
      .find((folder) => isInside(realPath(path), realPath(folder)));
    if (closed) {
      throw usageError(
        `A service cannot use ${path}, because the system keeps services out of ${closed}.`,
        "Move it elsewhere, such as ~/src, or run papaya-agent listen in a terminal.",
      );
    }
  }
}
