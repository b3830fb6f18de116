/**
 * What a job needs from a coding agent that runs unattended.
 *
 * A runner knows its host's command line and output. Processes, logs and stopping are the job's.
 *
 * @module
 */

import type { Harness } from "../../agent/harness.ts";
import type { Env } from "../../lib/env.ts";

/** What a job's shell may do. */
export interface Confinement {
  /** `false` only when the user has opted out. */
  readonly sandbox: boolean;
  /** The network hosts that it may reach. */
  readonly allowedHosts: readonly string[];
  /** Real paths that it may write to besides its directory, such as a package cache. */
  readonly allowedFolders?: readonly string[];
}

export interface McpServerEntry {
  readonly command: string;
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
}

export interface Launch {
  argv: readonly string[];
  stdin: string;
  /** Added to the job's variables. `undefined` removes one. */
  env?: Env;
  /** Gets each line of stdout. Lines too long to hold are left out. A throw ends the launch. */
  onLine(line: string): void;
}

export interface RunRequest {
  readonly prompt: string;
  /** Holds the agent's context, for the system prompt. */
  readonly contextFile: string;
  readonly directory: string;
  /** The client's home, which the model must not be able to read. */
  readonly home: string;
  /** A private folder that is deleted after the job. It holds the event and context files. */
  readonly scratch: string;
  /** The job's variables. They hold no Papaya token. */
  readonly env: Env;
  readonly confinement: Confinement;
  /** The only MCP server that the job may load, under the name `papaya`. */
  readonly relay: McpServerEntry;
  /** The conversation of an earlier run on this subject, which may be gone. */
  readonly conversation: string | undefined;
  /** Aborts when the job is being stopped. Nothing more may be launched then. */
  readonly signal: AbortSignal;

  /** Runs a program in the job's directory. Resolves when its whole tree has ended. */
  launch(launch: Launch): Promise<{ exitCode: number; stderrTail: string }>;
  /** Call it as soon as the id is known, so that even an interrupted run can be resumed. */
  onConversation(id: string): void;
  /**
   * `text` is a readable line for the console and the log. `activity` is shown in Papaya: a short
   * phrase with no command text and no full path.
   */
  onProgress(progress: { text: string; activity?: string }): void;
}

export interface RunReport {
  /** Not 0 whenever the host reported an error, whatever its own status was. */
  exitCode: number;
  /** The model's last words, or what went wrong. */
  summary?: string;
  costUsd?: number;
  /** Set when any job would fail now, as at a usage limit or when signed out of the host. */
  unavailable?: string;
}

export interface Runner {
  /** As `listen --harness` takes it, and as the runtime kind that is declared. */
  readonly name: "claude-code" | "codex";
  readonly harness: Harness;
  /** Throws a `UserError` for whatever would fail every job: no program, no sandbox. */
  check(setting: { env: Env; directory: string; confinement: Confinement }): Promise<void>;
  run(request: RunRequest): Promise<RunReport>;
  /** The command line with which a person reopens a conversation. */
  reopenCommand(conversation: string): string[];
}
