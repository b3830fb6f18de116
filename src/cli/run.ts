/**
 * Runs one command: the only place that prints a failure and chooses its exit status.
 *
 * @module
 */

import { toggle } from "../lib/env.ts";
import { isUserError, messageOf, usageError } from "../lib/errors.ts";
import { parseFlags } from "../lib/flags.ts";
import { prepareNetwork } from "../lib/network.ts";
import { redact } from "../lib/redact.ts";
import { printable } from "../lib/text.ts";
import { processWorld, type World } from "../lib/world.ts";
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

/** `argv` starts with the command's name. */
export async function runCommand(command: Command, argv: readonly string[]): Promise<number> {
  const interrupt = new AbortController();
  const world = processWorld(interrupt.signal);
  try {
    const hint = `See papaya-agent ${command.name} --help`;
    const rest = argv.slice(command.name.split(" ").length);
    const { values, operands } = parseFlags(command.flags, rest, hint);
    const extra = operands[command.operands?.split(" ").length ?? 0];
    if (extra !== undefined) throw usageError(`Unexpected argument "${extra}".`, hint);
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
    const status = reportFailure(error, world, command.failsAsJson && argv.includes("--json"));
    return command.failsOpen?.(argv) ? 0 : status;
  }
}

/** Prints what happened and what to do next, and returns the exit status. */
export function reportFailure(error: unknown, world: World, json = false): number {
  const { stdout, stderr, env } = world;
  const known = isUserError(error);
  const hint = known
    ? error.hint
    : /\(os error \d+\)/.test(messageOf(error))
    ? "Check that path, its permissions and the free space, then try again."
    : "This is a fault in papaya-agent. PAPAYA_DEBUG=1 shows the details for a report.";
  const details = toggle(env, "PAPAYA_DEBUG") ? [Deno.inspect(error)] : [];
  const lines = [messageOf(error), hint, ...details].map((text) => printable(redact(text)));
  if (json) {
    const code = (known && error.code) || "failed";
    stdout.line(JSON.stringify({ ok: false, error: { code, message: lines.join(" ") } }));
  } else stderr.lines(lines);
  return known ? error.exitCode : 1;
}
