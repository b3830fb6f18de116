import { resolveConnection } from "../../../agent/connection.ts";
import { newSessionId } from "../../../agent/leases/ids.ts";
import { variable } from "../../../lib/env.ts";
import { usageError, UserError } from "../../../lib/errors.ts";
import { runInForeground } from "../../../lib/foreground.ts";
import { basename, extname } from "../../../lib/paths.ts";
import { findProgram } from "../../../lib/platform.ts";
import { defineCommand } from "../../command.ts";

export const run = defineCommand({
  name: "run",
  summary: "Start a coding agent as a session with a given agent or on call",
  details: "Flags go before the coding agent's name. It exits as that program does.",
  examples: ["run --as scout --on-call codex", "run --channel claude"],
  operands: "PROGRAM [arguments...]",
  flags: {
    as: { value: "REF", help: "Act as this agent" },
    onCall: { help: "Offer this session new work" },
    channel: { help: "Push events to Claude Code as channel messages" },
    noNudge: { help: "Changes nothing: run never types into the terminal" },
  },
  ownsSignals: true,

  run(flags, world, [name, ...args]) {
    if (!name) throw usageError("Which coding agent?", "Name one, as in papaya-agent run codex");
    const program = findProgram(name, world.env, world.cwd);
    if (!program) {
      throw new UserError(`${name} was not found.`, {
        hint: "Install it, or give its path.",
        exitCode: 127,
      });
    }
    const env = {
      ...world.env,
      PAPAYA_HUB_SESSION: newSessionId("g"),
      PAPAYA_HARNESS: variable(world.env, "PAPAYA_HARNESS") ?? basename(name, extname(name)),
      ...flags.as !== undefined &&
        { PAPAYA_AGENT: resolveConnection(world, { agent: flags.as }).agent.ref },
      ...flags.onCall && { PAPAYA_ON_CALL: "1" },
      ...flags.channel && { PAPAYA_CHANNEL: "1" },
    };
    return runInForeground([program, ...args], { cwd: world.cwd, env });
  },
});
