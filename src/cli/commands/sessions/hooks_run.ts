import { readPayload } from "../../../hooks/payload.ts";
import { defineCommand } from "../../command.ts";
import { homeFlag, withHome } from "./home_flag.ts";
import { identityFlags } from "./identity_flags.ts";

export const hooksRun = defineCommand({
  name: "hooks run",
  summary: "Handle the hook event on stdin, as the plugin does",
  details: "Always exits 0. What went wrong is in hook.log, which hooks doctor shows.",
  examples: ["hooks run --harness cursor"],
  flags: { ...identityFlags, ...homeFlag },
  failsOpen: () => true,
  ownsSignals: true,

  async run({ home, ...flags }, world) {
    const { runHook } = await import("../../../hooks/hook.entry.ts");
    await runHook(withHome(world, home), { ...flags, payload: readPayload() ?? {} });
  },
});
