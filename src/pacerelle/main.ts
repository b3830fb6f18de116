/**
 * The `pacerelle-mcp` executable: reads its flags, then loads the server.
 *
 * @module
 */

import { messageOf, UserError } from "../lib/errors.ts";
import { reportFailure } from "../lib/failure.ts";
import { prepareNetwork } from "../lib/network.ts";
import { TERMINATION_SIGNALS } from "../lib/platform.ts";
import { VERSION } from "../lib/self.ts";
import { processWorld } from "../lib/world.ts";
import { helpPage, parseCommandLine, PROGRAM, settingsFrom } from "./settings.ts";

function cannotLoad(cause: unknown): never {
  throw new UserError(`The Signal library could not be loaded (${messageOf(cause).trim()}).`, {
    hint: "It needs a writable temporary folder and, on Linux, glibc 2.34 or later.",
    cause,
  });
}

const stop = new AbortController();
const world = processWorld(stop.signal);
try {
  const flags = parseCommandLine(Deno.args);
  if (flags.help) world.stdout.lines(helpPage());
  else if (flags.version) world.stdout.line(`${PROGRAM} ${VERSION}`);
  else {
    const settings = settingsFrom(flags, world);
    prepareNetwork(world.env, "pacerelle-mcp");
    for (const signal of ["SIGINT", ...TERMINATION_SIGNALS] as const) {
      Deno.addSignalListener(signal, () => stop.abort());
    }
    const { serve } = await import("./serve.entry.ts").catch(cannotLoad);
    await serve(settings, world);
  }
  Deno.exit(0);
} catch (error) {
  Deno.exit(reportFailure(error, world, { program: PROGRAM, debugVariable: "PACERELLE_DEBUG" }));
}
