/**
 * Runs one command: the only place that prints a failure and chooses its exit status.
 *
 * @module
 */

import { usageError } from "../lib/errors.ts";
import { reportFailure } from "../lib/failure.ts";
import { longName, parseFlags, takesValue } from "../lib/flags.ts";
import { prepareNetwork } from "../lib/network.ts";
import { processWorld } from "../lib/world.ts";
import type { Command } from "./command.ts";

/** The command with the longest name that `argv` starts with. */
export function findCommand(
  commands: readonly Command[],
  argv: readonly string[],
): Command | undefined {
  return commands
    .filter(({ name }) => name.split(" ").every((word, at) => argv[at] === word))
    .sort((a, b) => b.name.length - a.name.length)[0];
}

/** `argv`, with `--` before the first operand if what follows is another program's. */
export function withOperandsMarked(
  command: Command | undefined,
  argv: readonly string[],
): string[] {
  if (!command?.operands?.endsWith("...]")) return [...argv];
  const valued = Object.keys(command.flags).filter((key) => takesValue(command.flags[key]!)).map(
    longName,
  );
  let at = command.name.split(" ").length;
  for (; argv[at]?.startsWith("-"); at++) {
    if (argv[at] === "--") return [...argv];
    if (valued.some((name) => name.startsWith(argv[at]!))) at++;
  }
  return argv.toSpliced(at, 0, "--");
}

/** `argv` starts with the command's name. */
export async function runCommand(command: Command, argv: readonly string[]): Promise<number> {
  const interrupt = new AbortController();
  const world = processWorld(interrupt.signal);
  try {
    const hint = `See papaya-agent ${command.name} --help`;
    const rest = argv.slice(command.name.split(" ").length);
    const { values, operands } = parseFlags(command.flags, rest, hint);
    const extra = operands[command.operands?.split(" ").length ?? 0];
    if (extra !== undefined && !command.operands?.endsWith("...]")) {
      throw usageError(`Unexpected argument "${extra}".`, hint);
    }
    prepareNetwork(world.env);

    const interrupted = Promise.withResolvers<void>();
    if (!command.ownsSignals) {
      Deno.addSignalListener("SIGINT", () => {
        interrupted.resolve();
        interrupt.abort();
      });
    }
    return await Promise.race([command.run(values, world, operands), interrupted.promise]) ?? 0;
  } catch (error) {
    const status = reportFailure(error, world, {
      json: command.failsAsJson && argv.includes("--json"),
    });
    return command.failsOpen?.(argv) ? 0 : status;
  }
}
