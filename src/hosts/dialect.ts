/**
 * How a host names the moments of a session, and how a hook speaks to its model.
 *
 * @module
 */

export type Moment = "start" | "prompt" | "tool" | "stop" | "end";

export interface HookDialect {
  /** The host's name for each. */
  readonly events: Readonly<Record<Moment, string>>;
  /** Whether a hook can add to a prompt. If not, what is due waits for a later moment. */
  readonly speaksAtPrompt: boolean;
  /** What the hook prints. `blocking` asks for the host's way of objecting, where it has two ways. */
  output(moment: Moment, text: string, blocking: boolean): object;
}
