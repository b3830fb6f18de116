/**
 * What setting up a coding agent for interactive use involves.
 *
 * @module
 */

import type { Env } from "../../lib/env.ts";
import type { HookDialect } from "../host.ts";

export interface Setup {
  readonly env: Env;
  readonly cwd: string;
  /** The full path that the host is to run. */
  readonly executable: string;
  /** Register just one server with these arguments, in place of the plugin. */
  readonly serverArgs?: readonly string[];
}

export interface ServerEntry {
  type?: "stdio";
  command: string;
  args: readonly string[];
  env?: Record<string, string>;
}

/** One thing that was checked. It has a `fix` exactly when it is wrong. */
export interface Finding {
  readonly message: string;
  readonly fix?: string;
  readonly harmless?: true;
}

/** What a host's own files say about us. */
export interface Installation {
  /** Whether it loads our hooks. */
  readonly plugin: boolean;
  /** The folder that it loads them from, where that is a plugin's. */
  readonly pluginFolder?: string;
  /** The events that have a hook of ours. */
  readonly hookEvents: readonly string[];
  /** Each server named `papaya`, the plugin's included. */
  readonly servers: readonly { file: string; entry: ServerEntry }[];
}

/** A file of the person's in which a host finds hooks, as arrays under `hooks.<event>`. */
export interface HookFile {
  readonly dialect: HookDialect;
  path(env: Env): string;
  entry(command: string, timeoutSeconds: number): object;
  /** What the file's `version` must be. */
  readonly version?: number;
  /** The host's key in the registry, as `--harness` takes it. */
  readonly harness: string;
  /** What is left for the person to do. */
  readonly afterwards?: readonly string[];
}

/** A table of MCP servers in a host's settings. */
export interface ServerTable {
  readonly scope: "user" | "local" | "project";
  /** JSON or TOML, by its name. */
  readonly file: string;
  readonly keys: readonly string[];
  /** The folder that it applies to, outside the user's scope. */
  readonly directory?: string;
  /** The host's own way to remove a server, less the server's name. */
  readonly removeCommand?: readonly string[];
}

/** Failures are `UserError`s, and leave what the person wrote in the host's files as it was. */
export interface Installer {
  /** Safe to repeat. Returns what to tell the person. */
  install(setup: Setup): Promise<string[]>;
  /** How to do the same by hand. */
  instructions(setup: Setup): string[];
  /** Takes out all that `install` put in. */
  uninstall(setup: Setup): Promise<void>;
  installation(setup: Setup): Installation;
  /** The user's, and those that a session in `directory` loads too. */
  serverTables(env: Env, directory?: string): ServerTable[];
  readonly hookFile?: HookFile;
}
