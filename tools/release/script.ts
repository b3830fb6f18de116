import { reportFailure } from "../../src/lib/failure.ts";
import { type Flags, type FlagValues, longName, parseFlags } from "../../src/lib/flags.ts";
import { processWorld, type World } from "../../src/lib/world.ts";

/** Runs a release script with its flags, and ends it with a plain complaint if it fails. */
export async function script<const F extends Flags>(
  flags: F,
  run: (values: FlagValues<F>, world: World) => unknown,
): Promise<void> {
  const world = processWorld(new AbortController().signal);
  const usage = Object.entries(flags).map(([key, { help }]) => `${longName(key)}: ${help}`);
  try {
    await run(parseFlags(flags, Deno.args, usage.join("\n")).values, world);
  } catch (error) {
    Deno.exit(reportFailure(error, world));
  }
}
