import type { Env } from "../../lib/env.ts";
import { usageError } from "../../lib/errors.ts";
import { ifExists } from "../../lib/files.ts";
import { expandPath } from "../../lib/platform.ts";
import { realPath } from "../../lib/paths.ts";
import type { Confinement } from "./runner.ts";

const HOST = /^(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*$/;

/** What the flags of `listen` allow. A host's sandbox would silently ignore a malformed entry. */
export function confinementOf(
  flags: { noSandbox: boolean; allowHost: readonly string[]; allowWrite: readonly string[] },
  world: { env: Env; cwd: string },
): Confinement {
  const allowedHosts = flags.allowHost.map((given) => {
    const host = given.trim().toLowerCase();
    if (HOST.test(host)) return host;
    throw usageError(
      `--allow-host cannot be "${given}".`,
      "Give one name with no scheme, port or path, such as github.com or *.npmjs.org.",
    );
  });
  const allowedFolders = flags.allowWrite.map((given) => {
    const path = expandPath(given, world);
    if (given && ifExists(() => Deno.statSync(path))?.isDirectory) return realPath(path);
    throw usageError(`--allow-write names "${given}", which is not a folder.`, "Create it first.");
  });
  return { sandbox: !flags.noSandbox, allowedHosts, allowedFolders };
}
