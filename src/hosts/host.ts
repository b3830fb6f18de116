/**
 * A coding agent's names and traits. Hooks load this, so what is heavy is behind `load`.
 *
 * @module
 */

export type HookPoint = "start" | "prompt" | "tool" | "stop" | "end";

export interface HookDialect {
  /** The host's name for each. */
  readonly events: Readonly<Record<HookPoint, string>>;
  /** Whether a hook can add to a prompt. If not, what is due waits for a later point. */
  readonly speaksAtPrompt: boolean;
  /** What the hook prints. `blocking` asks for the host's way of objecting, where it has two ways. */
  output(point: HookPoint, text: string, blocking: boolean): object;
}

export interface Host {
  readonly label: string;
  /** What Papaya calls it. Flags and variables take this name too. */
  readonly runtimeKind: string;
  /** Any one of these shows that it started this process. */
  readonly variables: readonly string[];
  /** Holds its process id, where a hook may not be its direct child. */
  readonly pidVariable?: string;
  readonly dialect: HookDialect;
  /** If a daemon runs its sessions: the command lines of all its programs, and of that one. */
  readonly daemon?: { program: RegExp; server: RegExp };
  /** The name of its MCP client, if that asks for a list again when told of a change. */
  readonly relistingClient?: string;
  readonly runsJobs?: true;
  load(): Promise<{
    installer: import("./setup/installer.ts").Installer;
    runner?: import("./runner/runner.ts").Runner;
  }>;
}
