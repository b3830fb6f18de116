/**
 * `papaya_checkpoint`, and when the session log runs. The rest is loaded at the session's first call.
 *
 * @module
 */

import { type Env, toggle } from "../../lib/env.ts";
import { defineTool, type Tool } from "../../lib/tool.ts";
import type { LogOptions, SessionLog } from "./log.entry.ts";
import { reportFields } from "./report.ts";

export const LOG_INSTRUCTIONS = "The session log is on, and teammates read it in Papaya. Call " +
  "papaya_checkpoint with a goal when you start on something, and then at each milestone, " +
  "decision, blocker and end.";

/** It tells teammates of branches and commits, so it is off until it is asked for. */
export function isLogOn(env: Env): boolean {
  return toggle(env, "PAPAYA_SESSION_LOG") === true;
}

export class LazyLog {
  readonly tool: Required<Tool<string>>;
  readonly #options: LogOptions;
  #log: Promise<SessionLog> | undefined;

  constructor(options: LogOptions) {
    this.#options = options;
    this.tool = defineTool({
      name: "papaya_checkpoint",
      description: "Add one line to the session log, which is sent to Papaya for your teammates " +
        "to read. No later session gets it: for private notes that one can resume from, use " +
        "papaya_save_checkpoint.",
      input: reportFields(),
      run: async (report) => JSON.stringify(await (await this.#loaded()).report(report)),
    });
  }

  /** The session is at work. */
  begin(): void {
    if (!this.#log) this.#loaded().catch(this.#options.log);
  }

  async key(): Promise<string> {
    return (await this.#loaded()).key;
  }

  async close(): Promise<void> {
    await (await this.#log)?.close();
  }

  #loaded(): Promise<SessionLog> {
    return this.#log ??= import("./log.entry.ts")
      .then(({ SessionLog }) => new SessionLog(this.#options))
      .catch((error) => {
        this.#log = undefined;
        throw error;
      });
  }
}
