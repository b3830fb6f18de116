import { readPayload } from "../../../hooks/payload.ts";
import { defineCommand } from "../../command.ts";
import { identityFlags } from "./identity_flags.ts";

export const context = defineCommand({
  name: "context",
  summary: "Print the agent's persona, rules and memories as the model gets them",
  examples: ["context", "context --json --refresh"],
  flags: {
    refresh: { help: "Ask Papaya even if the cached copy is under a minute old" },
    json: { help: "Print one JSON object" },
    hook: {
      choices: ["SessionStart", "PreCompact", "UserPromptSubmit"],
      help: "Run as this Claude Code hook, and always exit 0",
    },
    ...identityFlags,
  },
  failsOpen: (argv) => argv.some((word) => word.startsWith("--ho")),
  ownsSignals: true,

  async run({ hook, ...flags }, world) {
    const hooks = await import("../../../hooks/hook.entry.ts");
    if (!hook) return await hooks.printContext(world, flags);
    const call = { ...flags, payload: readPayload() ?? {} };
    if (hook === "PreCompact") return await hooks.beforeCompaction(world, call);
    await hooks.runHook(world, { ...call, point: hook === "SessionStart" ? "start" : "prompt" });
  },
});
