import { readPayload } from "../../../hooks/payload.ts";
import { defineCommand } from "../../command.ts";
import { identityFlags } from "./identity_flags.ts";

const POINTS = { Stop: "stop", PostToolUse: "tool", SessionEnd: "end" } as const;

export const hooksStop = defineCommand({
  name: "hooks stop",
  summary: "Renew a session's reservations, or release them at its end",
  details: "Reads the hook's JSON on stdin, and always exits 0.",
  examples: ["hooks stop", "hooks stop --hook SessionEnd"],
  flags: {
    hook: {
      choices: ["Stop", "PostToolUse", "SessionEnd"],
      help: "The hook's event (default: Stop)",
    },
    ...identityFlags,
  },
  failsOpen: () => true,
  ownsSignals: true,

  async run({ hook = "Stop", ...flags }, world) {
    const { runHook } = await import("../../../hooks/hook.entry.ts");
    // The plugins that call this have already decided that a renewal is due.
    await runHook(world, {
      ...flags,
      payload: readPayload() ?? {},
      point: POINTS[hook],
      refresh: true,
    });
  },
});
