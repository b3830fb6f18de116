import type { Flags, FlagValues } from "../lib/flags.ts";
import type { World } from "../lib/world.ts";

export interface Command<F extends Flags = Flags> {
  /** The words that select it, such as `mcp passthrough`. */
  readonly name: string;
  readonly summary: string;
  /** Paragraphs for its own help page. */
  readonly details?: string;
  /** Command lines, less the program's name. */
  readonly examples: readonly [string, ...string[]];
  readonly flags: F;
  /** What follows the flags, as the help shows it, such as `[job]`. One word for each allowed.
   * If it ends in `...]`, everything from the first operand on is one, flags too. */
  readonly operands?: string;
  /** Hosts read exit status 2 from a hook as a denial, so a failure of its own must exit 0. */
  readonly failsOpen?: (argv: readonly string[]) => boolean;
  /** With `--json`, a failure is `{"ok":false,"error":{"code","message"}}` on stdout. */
  readonly failsAsJson?: true;
  /** It handles Ctrl-C itself, or leaves it to the runtime. `world.signal` then never aborts. */
  readonly ownsSignals?: true;
  /** Returns the exit status, or nothing for 0. The process ends when it does. */
  run(
    flags: FlagValues<F>,
    world: World,
    operands: string[],
  ): Promise<number | void> | number | void;
}

/** Checks `run` against the flags. */
export function defineCommand<const F extends Flags>(command: Command<F>): Command {
  return command as Command;
}

/** A heading of the help page. */
export interface CommandGroup {
  readonly title: string;
  /** Shown only by `help --all`. */
  readonly advanced?: true;
  readonly commands: readonly Command[];
}
