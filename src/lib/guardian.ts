/**
 * Ends our children if we are killed, or suspended past their deadlines.
 *
 * One small shell reads the live process groups from a pipe, as `group:seconds` with the seconds
 * that each has left after the one before. The pipe closes however we die, and the shell then runs
 * `reaper.entry.ts` on what is left. On Windows a Job Object ends them with us, and a thread keeps
 * the deadlines.
 *
 * @module
 */

import { HAS_PROCESS_GROUPS } from "./platform.ts";
import { ownExecutable } from "./self.ts";
import { Deadlines } from "./windows/deadlines.ts";

const SCRIPT = `
count_down() {
  inherited=$!
  trap '[ "$!" = "$inherited" ] || kill -s KILL $!; exit' TERM
  for each in $live; do
    case $each in *:*) sleep "\${each#*:}" & wait $! && kill -s KILL -- "-\${each%:*}";; esac
  done
}
while read -r line; do
  live=$line
  [ -z "$timer" ] || kill "$timer"
  timer=
  case $live in *:*) count_down & timer=$!;; esac
done
[ -z "$timer" ] || kill "$timer"
for each in $live; do groups="$groups \${each%:*}"; done
[ -z "$groups" ] || "$0" --reap $groups || for group in $groups; do kill -s KILL -- "-$group"; done
`;

export class Guardian {
  readonly #live = new Map<number, () => number>();
  readonly #pipe: WritableStreamDefaultWriter<Uint8Array> | undefined;
  readonly #deadlines = HAS_PROCESS_GROUPS ? undefined : new Deadlines();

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
  watch(group: number, leftMs = (): number => Infinity): Disposable & { told: Promise<void> } {
    this.#live.set(group, leftMs);
    return {
      told: this.update(),
      [Symbol.dispose]: () => {
        this.#live.delete(group);
        this.update();
      },
    };
  }

  /** Call it when a deadline has moved. */
  async update(): Promise<void> {
    const deadlines = Array.from(
      this.#live,
      ([group, leftMs]) => ({ group, ms: Math.max(0, leftMs()) }),
    );
    if (this.#deadlines) return this.#deadlines.set(deadlines);
    const words = deadlines.sort((a, b) => a.ms - b.ms || 0)
      .map(({ group, ms }, at, all) =>
        ms === Infinity ? group : `${group}:${((ms - (all[at - 1]?.ms ?? 0)) / 1000).toFixed(2)}`
      );
    // Losing the guardian is no reason to stop work that we can still stop ourselves.
    await this.#pipe?.write(new TextEncoder().encode(`${words.join(" ")}\n`)).catch(() => {});
  }
}
