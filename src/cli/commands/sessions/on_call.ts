import { usageError } from "../../../lib/errors.ts";
import { defineCommand } from "../../command.ts";
import { sessionFlag } from "./session_flag.ts";

export const onCall = defineCommand({
  name: "on-call",
  summary: "Let a live session take the agent's new work, or stop that",
  examples: ["on-call", "on-call off"],
  flags: sessionFlag,
  operands: "[on|off]",

  async run({ session: id }, world, [state = "on"]) {
    if (state !== "on" && state !== "off") {
      throw usageError(`"${state}" is not on or off.`, "Give on or off.");
    }
    const { chosenSession } = await import("../../../sessions/terminal.entry.ts");
    const session = chosenSession(world, id);
    session.setOnCall(state === "on", world.clock.now());
    world.stdout.line(`Session ${session.name} is ${state} call.`);
  },
});
