/**
 * What a job may touch, whichever host's sandbox enforces it.
 *
 * @module
 */

import { makePrivateDirectory } from "../../lib/files.ts";
import { existingPaths, isWithin, join } from "../../lib/paths.ts";
import { quote } from "../../lib/shell.ts";

/** What a sandbox must allow and forbid for a job to work in its directory. All are real paths. */
export interface DirectoryAccess {
  readonly writable: readonly string[];
  /** What it borrows from elsewhere, such as the person's git objects. */
  readonly readable: readonly string[];
  /** Exceptions inside `writable`: whatever would later run outside the sandbox. */
  readonly readOnly: readonly string[];
}

/** All that a job may do. */
export interface SandboxPolicy extends DirectoryAccess {
  /** Exceptions inside `readable` and `writable`. It always has the job's `hostFolder`. */
  readonly hidden: readonly string[];
  readonly hosts: readonly string[];
  /** Whether it may open Unix sockets, which is so when none of the machine's is within reach. */
  readonly unixSockets: boolean;
  /** Among `writable`. */
  readonly temporary: string;
  /** The names of the host's variables that its shell gets too. */
  readonly inherited: readonly string[];
  /** For the shell alone: they name places that the job can write, and the host is not confined. */
  readonly variables: Readonly<Record<string, string>>;
  /** The text of the person's global files for git. */
  readonly gitIgnore: string;
  readonly gitAttributes: string;
  /** Whether it works in a worktree, whose git data is not the person's. */
  readonly ownsGitData: boolean;
  /** Lines of shell to run before each command, inside the sandbox. */
  readonly startup: readonly string[];
}

/** Where in a job's scratch folder a host's own settings go. They may hold secrets. */
export function hostFolder(scratch: string): string {
  return join(scratch, "host");
}

/**
 * An empty folder for the person's MCP servers to start in. They run outside the sandbox, and in
 * the job's directory `npx` or `python -m` would take the job's code for theirs.
 */
export function serverFolder(scratch: string): string {
  const folder = join(hostFolder(scratch), "servers");
  makePrivateDirectory(folder);
  return folder;
}

/** The policy with those of `secrets` hidden too that it would let a job reach. */
export function hiding(policy: SandboxPolicy, secrets: readonly string[]): SandboxPolicy {
  const open = [...policy.readable, ...policy.writable];
  const exposed = existingPaths(secrets)
    .filter((path) => isWithin(path, open) && !isWithin(path, policy.hidden));
  return { ...policy, hidden: [...new Set([...policy.hidden, ...exposed])] };
}

/** What a host's shell reads before each command. Its own additions to `PATH` stay, at the end. */
export function startupScript({ variables, startup }: SandboxPolicy): string {
  const exports = Object.entries(variables).map(([name, value]) =>
    `export ${name}=${quote(value, "sh")}${name === "PATH" ? ':"$PATH"' : ""}`
  );
  return [...exports, ...startup, ""].join("\n");
}

/** `variables`, with more of the settings that git takes from the environment. */
export function withGitSettings(
  variables: SandboxPolicy["variables"],
  settings: readonly (readonly [key: string, value: string])[],
): SandboxPolicy["variables"] {
  let count = Number(variables.GIT_CONFIG_COUNT) || 0;
  const pairs = settings.flatMap(([key, value]) => [
    [`GIT_CONFIG_KEY_${count}`, key],
    [`GIT_CONFIG_VALUE_${count++}`, value],
  ]);
  return { ...variables, ...Object.fromEntries(pairs), GIT_CONFIG_COUNT: String(count) };
}

/** Something that a job was refused. */
export interface Denial {
  /** `tool` is any other request that a host put to us, such as one to leave the sandbox. */
  readonly kind: "host" | "port" | "socket" | "read" | "write" | "tool";
  /** A host name, a port, a full path, or a tool's name. */
  readonly target: string;
}
