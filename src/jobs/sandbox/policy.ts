/**
 * The one list of what a job may touch, which each host translates for its own sandbox.
 *
 * @module
 */

import type { Confinement } from "../../hosts/runner/confinement.ts";
import {
  hiding,
  hostFolder,
  type SandboxPolicy,
  withGitSettings,
} from "../../hosts/runner/sandbox.ts";
import type { Env } from "../../lib/env.ts";
import { makePrivateDirectory } from "../../lib/files.ts";
import { foldersDownTo } from "../../lib/git.ts";
import { replaceFolder } from "../../lib/path_mentions.ts";
import {
  isAbsolute,
  isInside,
  isWithin,
  join,
  joinPathList,
  outermost,
  realPath,
  relative,
} from "../../lib/paths.ts";
import { pathFolders, userHome } from "../../lib/platform.ts";
import type { JobDirectory } from "../worktrees/job_directory.ts";
import { worktreesTop } from "../worktrees/location.ts";
import { warmCaches } from "./caches.ts";
import { overlay } from "./folders.ts";
import { jobHomes, takeJobHome } from "./job_home.ts";
import { clearPlaceholders } from "./placeholders.ts";
import { forwardPort, machineSockets } from "./ports.ts";
import type { ProjectFiles } from "./project.ts";
import { copyToolSettings, goSettings } from "./tool_settings.ts";
import { toolchainsOf } from "./toolchains.ts";
import { withTrustedPath } from "./trusted_path.ts";
import { inheritedNames, toolVariables } from "./variables.ts";

export interface SandboxSetting {
  readonly confinement: Confinement;
  /** The listener's variables, and those that describe the job. */
  readonly env: Env;
  /** Where the job works, and what it needs there. */
  readonly workplace: Pick<JobDirectory, "directory" | "checkout" | "access" | "env">;
  /** The client's home. */
  readonly home: string;
  readonly scratch: string;
}

const isLinux = Deno.build.os === "linux";

/**
 * Prepares the job's home and says what the job may touch. `env` is what the host runs with.
 * Whatever must last as long as the job goes in `held`.
 */
export async function preparePolicy(
  setting: SandboxSetting,
  { root, project }: { root: string; project: ProjectFiles },
  held: DisposableStack,
): Promise<{ policy: SandboxPolicy; env: Env }> {
  const { confinement, workplace, scratch } = setting;
  const env: Env = { ...goSettings(setting.env), ...setting.env };
  const personsHome = realPath(userHome(env));
  const checkout = workplace.checkout ?? workplace.directory;
  const temporary = join(scratch, "tmp");
  [temporary, hostFolder(scratch)].forEach(makePrivateDirectory);

  const jobHome = held.use(await takeJobHome(env, workplace.directory)).path;
  const writable = [...workplace.access.writable, jobHome, temporary, ...confinement.writable];
  const hostEnv = withTrustedPath(env, writable);
  // A link that any job has left among tools of its own must not be followed.
  const ofJobs = [jobHomes(env), worktreesTop(env, checkout), ...confinement.writable];
  const tools = toolchainsOf(env, {
    venvs: project("pyvenv.cfg"),
    off: [checkout, root, ...ofJobs.map(realPath)].filter((folder) =>
      !isInside(personsHome, folder)
    ),
  });
  for (const [subpath, path] of tools.links) overlay(jobHome, subpath, path);
  for (const folder of isLinux ? foldersDownTo(workplace.directory) : []) {
    if (isWithin(folder, writable)) held.use(clearPlaceholders(folder));
  }
  const online = confinement.hosts.length > 0;
  const isCopy = workplace.checkout !== undefined;
  const caches = await warmCaches({ env, jobHome, project, online, isCopy });
  const { filters, ...gitFiles } = await copyToolSettings(hostEnv, checkout, jobHome);
  const movedFilters = filters.map(({ key, value }) =>
    [key, isCopy ? replaceFolder(value, checkout, root) : value] as const
  );
  // So that `~/notes` means in the job's shell what it means to the person.
  for (const path of [...confinement.readable, ...confinement.writable]) {
    if (isInside(path, personsHome)) overlay(jobHome, relative(personsHome, path) || ".", path);
  }

  const readable = outermost([
    ...tools.readable,
    ...caches.readable,
    ...workplace.access.readable,
    ...confinement.readable,
    scratch,
  ]).filter((path) => !isWithin(path, writable));
  const reach = [...readable, ...writable];
  const forwards = isLinux ? confinement.ports.map((n) => held.use(forwardPort(n, scratch))) : [];
  const sockets = machineSockets().filter((path) => !isInside(path, scratch));

  const shellPath = pathFolders({ ...env, ...workplace.env }).filter(isAbsolute).map(realPath);
  const inherited = inheritedNames(env, confinement.variables);
  const own = { ...toolVariables(jobHome, temporary, root), ...caches.variables };
  const policy: SandboxPolicy = {
    readable,
    writable: [...new Set(writable)],
    readOnly: workplace.access.readOnly,
    hidden: [hostFolder(scratch)],
    hosts: confinement.hosts,
    unixSockets: isLinux && !sockets.some((path) => isWithin(realPath(path), reach)),
    temporary,
    inherited,
    variables: {
      ...Object.fromEntries(
        Object.entries(own).filter(([name]) => !confinement.variables.includes(name)),
      ),
      ...withGitSettings(workplace.env, movedFilters),
      HOME: jobHome,
      TMPDIR: temporary,
      PATH: joinPathList([...new Set(shellPath)].filter((folder) => isWithin(folder, reach))),
    },
    ...gitFiles,
    ownsGitData: isCopy,
    startup: forwards.map(({ startup }) => startup),
  };
  // macOS gives out a keychain's items, such as a host's sign-in, to whoever can open its file.
  const personal = [".papaya-agent", "Library/Keychains"].map((name) => join(personsHome, name));
  const secrets = [setting.home, ...personal, ...tools.hidden];
  return { policy: hiding(policy, secrets), env: hostEnv };
}
