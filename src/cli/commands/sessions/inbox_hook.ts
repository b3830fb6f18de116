import { readPayload } from "../../../hooks/payload.ts";
import { DEFAULT_HARNESS } from "../../../hosts/registry.ts";
import { variable } from "../../../lib/env.ts";
import { usageError } from "../../../lib/errors.ts";
import { parseNumber } from "../../../lib/flags.ts";
import { defineCommand } from "../../command.ts";
import { homeFlag, withHome } from "./home_flag.ts";
import { identityFlags } from "./identity_flags.ts";

export const inboxHook = defineCommand({
  name: "inbox hook",
  summary: "Give a session its pending events, as a hook at a prompt or a stop",
  details: "Reads the hook's JSON on stdin, and always exits 0.",
  examples: ["inbox hook --harness codex --event stop"],
  flags: {
    event: { choices: ["prompt", "stop"], help: "When the hook runs (required)" },
    park: {
      value: "SECONDS",
      number: "seconds",
      help:
        "At a stop while on call, wait this long for work (default: PAPAYA_PARK_SECONDS, else 540)",
    },
    ...identityFlags,
    ...homeFlag,
  },
  failsOpen: () => true,
  ownsSignals: true,

  async run({ event, park, home, agent, harness = DEFAULT_HARNESS }, world) {
    if (!event) throw usageError("--event is missing.", "Give prompt or stop.");
    const fallback = variable(world.env, "PAPAYA_PARK_SECONDS") ?? "540";
    const parkMs = (park ?? parseNumber("PAPAYA_PARK_SECONDS", fallback, "seconds")) * 1000;
    const { runInboxHook } = await import("../../../hooks/hook.entry.ts");
    await runInboxHook(withHome(world, home), {
      agent,
      harness,
      payload: readPayload() ?? {},
      point: event,
      parkMs,
    });
  },
});
