/**
 * What a job needs from a coding agent that runs unattended.
 *
 * A runner knows its host's command line and protocol. Processes, logs and stopping are the job's.
 *
 * @module
 */

import type { Env } from "../../lib/env.ts";
import type { Confinement } from "./confinement.ts";
import type { Denial, SandboxPolicy } from "./sandbox.ts";

export interface McpServerEntry {
  readonly command: string;
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
}

export interface CommandLine {
  argv: readonly string[];
  /** Added to the job's variables. `undefined` removes one. */
  env?: Env;
}

export interface Launch extends CommandLine {
  stdin: ReadableStream<string>;
  /** Gets each line of stdout, or with `cut` the start of one that is too long to hold. */
  onLine(line: string, cut: boolean): void;
}

export interface Progress {
  /** A readable line for the console and the log. */
  readonly text: string;
  /** Shown in Papaya: a short phrase with no command text and no full path. */
  readonly activity?: string;
  /** The last lines of what a command printed, for the log alone. `text` then has its status. */
  readonly output?: readonly string[];
}

/** What a host is given, whether it runs unattended or a person opens it. */
export interface HostSetting {
  /** Holds the agent's context, for the system prompt. */
  readonly contextFile: string;
  readonly directory: string;
  /** Absent when the user has opted out of the sandbox. */
  readonly policy: SandboxPolicy | undefined;
  /** The client's home, which the model must not be able to read. */
  readonly home: string;
  /** A private folder that is deleted after the job. It holds the event and context files. */
  readonly scratch: string;
  /** The job's variables. They hold no Papaya token. */
  readonly env: Env;
  readonly confinement: Confinement;
  /** The MCP server that every job loads, under the name `papaya`. */
  readonly relay: McpServerEntry;
}

export interface RunRequest extends HostSetting {
  /** It must stand alone, since the conversation may be gone. */
  readonly prompt: string;
  /** The conversation of an earlier run on this subject, which may be gone. */
  readonly conversation: string | undefined;
  /** What this run may spend, if the runner `measuresCost`. The request that crosses it is paid. */
  readonly maxCostUsd?: number;
  /** Aborts when the job is being stopped. Nothing more may be launched then. */
  readonly signal: AbortSignal;

  /** Runs a program in the job's directory. Resolves when its whole tree has ended. */
  launch(launch: Launch): Promise<{ exitCode: number; stderrTail: string }>;
  /** Call it as soon as the id is known, so that even an interrupted run can be resumed. */
  onConversation(id: string): void;
  onProgress(progress: Progress): void;
  /** The host asked for a permission, and was refused. */
  onDenial(denial: Denial): void;
  /** Every shell command that ends, with its text, and every file tool that fails, with its path. */
  onToolOutput(call: { input: string; output: string }): void;
}

/** The job alone met these, and may go on in a moment. */
export type JobFault = "capacity" | "rate_limit" | "broken_stream" | "host_crashed";
/** Any job would meet these now. */
export type MachineFault = "usage_limit" | "signed_out" | "offline" | "cannot_start";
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

/** For a runner script of the person's own. */
export interface ScriptRequest extends Pick<HostSetting, "env" | "directory" | "relay"> {
  /** Whether one of the person's own servers stays. Without it, none does. */
  keeps?(entry: unknown): boolean;
}

export interface Runner {
  /** Its host's runtime kind. */
  readonly name: string;
  /** Whether the host knows what a run costs, and so obeys `maxCostUsd`. */
  readonly measuresCost: boolean;
  /** Whether the person has turned the sandbox off in some way that is this host's own. */
  optsOut?(env: Env): boolean;
  /** Throws a `UserError` for whatever would fail every job: no program, an old one, no sandbox. */
  check(setting: { env: Env; directory: string; confinement: Confinement }): Promise<void>;
  /** The lines that give the host `relay` as its only server for Papaya. */
  scriptSettings(request: ScriptRequest): string[];
  start(request: RunRequest): HostRun;
  /**
   * Opens a conversation in a terminal, with a job's sandbox and settings. Run it in the job's
   * directory, and keep `scratch` until it ends.
   */
  openCommand(setting: HostSetting, conversation: string): Promise<CommandLine>;
}
