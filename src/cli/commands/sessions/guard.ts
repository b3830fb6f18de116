import { papayaToolIn } from "../../../agent/rules.ts";
import { readPayload } from "../../../hooks/payload.ts";
import { printable } from "../../../lib/text.ts";
import { defineCommand } from "../../command.ts";
import { identityFlags } from "./identity_flags.ts";

const DENIED = 2;

export const guard = defineCommand({
  name: "guard",
  summary: "Check a tool call against the agent's rules, as a PreToolUse hook",
  details:
    "Reads the hook's JSON on stdin. Exit status 2 denies the call, with the reason on stderr.\n" +
    "Anything that goes wrong allows it. The pass-through makes the same check itself.",
  examples: ["guard --hook PreToolUse"],
  flags: { hook: { choices: ["PreToolUse"], help: "The hook's event" }, ...identityFlags },
  failsOpen: () => true,
  ownsSignals: true,

  async run(flags, world) {
    const payload = readPayload();
    const name = typeof payload?.tool_name === "string" ? payload.tool_name : undefined;
    const tool = name && papayaToolIn(name);
    // Some plugins run this before every tool, and most tools are not Papaya's.
    if (name && !tool) return;
    const hooks = await import("../../../hooks/guard.entry.ts");
    if (!payload || !tool) return hooks.logUnreadable(world);
    const denial = await hooks.guardDenial(world, tool, { ...flags, payload });
    if (!denial) return;
    world.stderr.line(printable(denial));
    return DENIED;
  },
});
