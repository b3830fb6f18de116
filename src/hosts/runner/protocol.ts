/**
 * What a host's protocol does for a run, in terms that every host shares.
 *
 * @module
 */

import type { CommandLine, Progress, RunCause } from "./runner.ts";
import type { Denial } from "./sandbox.ts";

/** The prompt, or a later message for the model. */
export interface Message {
  readonly id: string;
  readonly text: string;
}

export interface Ending {
  readonly cause: RunCause;
  /** The host's words for a fault. */
  readonly error?: string;
}

/** What a host's output tells us. */
export interface HostUpdate {
  conversation?: string;
  progress?: Progress;
  /** The model used a tool. */
  acted?: true;
  /** The model's latest words. */
  said?: string;
  /** The message with this id is now in the conversation. */
  receipt?: string;
  denial?: Denial;
  toolOutput?: { input: string; output: string };
  /** What was spent since the last such update. */
  costUsd?: number;
  /** How a turn ended. A later ending replaces an earlier one. */
  ending?: Ending;
}

/** One process of a host, as its protocol sees it. */
export interface Channel {
  /** Sends one line of JSON. */
  write(message: unknown): void;
  tell(update: HostUpdate): void;
  /** Ends the run. From here on no message is taken, and only a cost is still counted. */
  close(): void;
}

/** Speaks to one process of a host, and closes the channel when nothing is left to answer. */
export interface Protocol {
  /** Gets a message to the model, now or as soon as the host can take it. */
  deliver(message: Message): void;
  /** Takes one line of the host's. Any of its members may be missing. */
  receive(line: Record<string, unknown>): void;
  /** Has the host stop what it is doing. A last update may be told, and then its stdin ends. */
  stop(): void;
}

export interface HostProgram {
  readonly prompt: string;
  /** Without a conversation, both of these start a new one. */
  commandLine(conversation: string | undefined): CommandLine;
  connect(channel: Channel, conversation: string | undefined): Protocol;
}
