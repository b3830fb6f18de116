import { readPayload } from "../../../hooks/payload.ts";
import { defineCommand } from "../../command.ts";
import { identityFlags } from "./identity_flags.ts";

export const hooksRun = defineCommand({
  name: "hooks run",
  summary: "Handle the hook event on stdin, as the plugin does",
  details: "Always exits 0. What went wrong is in hook.log, which hooks doctor shows.",
  examples: ["hooks run --harness cursor"],
  flags: identityFlags,
  failsOpen: () => true,
  ownsSignals: true,

  async run(flags, world) {
    const { runHook } = await import("../../../hooks/hook.entry.ts");
    await runHook(world, { ...flags, payload: readPayload() ?? {} });
  },
});
