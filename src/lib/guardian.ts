/**
 * Ends our children if we are killed.
 *
 * One small shell reads the ids of live process groups from a pipe. The pipe closes however we
 * die, and the shell then runs `reaper.entry.ts` on what is left. Windows needs none: its children
 * end with their parent.
 *
 * @module
 */

import { HAS_PROCESS_GROUPS } from "./platform.ts";
import { ownExecutable } from "./self.ts";

const SCRIPT = `
while read -r line; do live=$line; done
[ -z "$live" ] || "$0" --reap $live || for group in $live; do kill -s KILL -- "-$group"; done
`;

export class Guardian {
  readonly #live = new Set<number>();
  readonly #pipe: WritableStreamDefaultWriter<Uint8Array> | undefined;

  constructor() {
    if (!HAS_PROCESS_GROUPS) return;
    const shell = new Deno.Command("/bin/sh", {
      args: ["-c", SCRIPT, ownExecutable()],
      cwd: "/",
      detached: true,
      stdin: "piped",
      stdout: "null",
      stderr: "null",
    }).spawn();
    shell.unref();
    this.#pipe = shell.stdin.getWriter();
  }

  /** Covers a process group from when `told` resolves until the result is disposed of. */
  watch(group: number): Disposable & { told: Promise<void> } {
    this.#live.add(group);
    return {
      told: this.#tell(),
      [Symbol.dispose]: () => {
        this.#live.delete(group);
        this.#tell();
      },
    };
  }

  async #tell(): Promise<void> {
    // Losing the guardian is no reason to stop work that we can still stop ourselves.
    await this.#pipe?.write(new TextEncoder().encode(`${[...this.#live].join(" ")}\n`)).catch(
      () => {},
    );
  }
}
