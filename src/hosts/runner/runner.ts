/**
 * What a job needs from a coding agent that runs unattended.
 *
 * A runner knows its host's command line and output. Processes, logs and stopping are the job's.
 *
 * @module
 */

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

/** What a sandbox must allow and forbid for a job to work in its directory. All are real paths. */
export interface DirectoryAccess {
  readonly writable: readonly string[];
  /** What it borrows from elsewhere, such as the person's git objects. */
  readonly readable: readonly string[];
  /** Exceptions inside `writable`: whatever would later run outside the sandbox. */
  readonly readOnly: readonly string[];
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
  readonly directoryAccess: DirectoryAccess;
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

/** The job alone met these, and may go on in a moment. */
export type JobFault = "capacity" | "rate_limit" | "broken_stream" | "host_crashed";
/** Any job would meet these now. */
export type MachineFault = "usage_limit" | "signed_out" | "cannot_start";
/** Trying again would end the same way. */
export type FinalFault = "cost_limit" | "refused" | "failed";

/** Why a host's run ended. */
export type RunCause =
  | { kind: "done" }
  /** `retryAt` is when the host says that the fault will have passed. */
  | { kind: "passing_fault"; fault: JobFault | MachineFault; retryAt?: number }
  | { kind: "final_fault"; fault: FinalFault };

export interface RunReport {
  /** Says nothing if the run was stopped. */
  cause: RunCause;
  /** Not 0 whenever the host reported an error, whatever its own status was. */
  exitCode: number;
  /** The model's last words, or what went wrong. */
  summary?: string;
  costUsd?: number;
  /** Whether the model used a tool, so that the run got somewhere. */
  progressed: boolean;
}

export interface HostRun {
  /** Resolves once the host's processes are gone. */
  readonly result: Promise<RunReport>;
  /**
   * Gives the model a message at its next step. Resolves with true at the host's receipt, and with
   * false if the run ends without one.
   */
  send(text: string): Promise<boolean>;
}

export interface Runner {
  /** Its host's runtime kind. */
  readonly name: string;
  /** Throws a `UserError` for whatever would fail every job: no program, no sandbox. */
  check(setting: { env: Env; directory: string; confinement: Confinement }): Promise<void>;
  start(request: RunRequest): HostRun;
  /** The command line with which a person reopens a conversation. */
  reopenCommand(conversation: string): string[];
}
