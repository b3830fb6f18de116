import { usageError } from "../../../lib/errors.ts";
import { defineCommand } from "../../command.ts";
import { sessionFlag } from "./session_flag.ts";

export const inbox = defineCommand({
  name: "inbox",
  summary: "Show the replies and work that have come for a live session",
  details:
    "Showing an event reserves its subject for the session, and the model is not sent it again.\n" +
    "It stays pending until the session answers. --peek only looks.",
  examples: ["inbox --peek", "inbox --wait 600", "inbox --follow --json"],
  flags: {
    wait: { value: "SECONDS", number: "seconds", help: "Wait this long for an event" },
    follow: { help: "Keep showing events until the session ends" },
    peek: { help: "List all that is pending, and change nothing" },
    json: { help: "Print one JSON object per event" },
    forwardTo: { value: "URL", help: "POST each event here, signed with PAPAYA_WEBHOOK_SECRET" },
    ...sessionFlag,
  },

  async run(flags, world) {
    if (flags.peek && (flags.follow || flags.wait || flags.forwardTo !== undefined)) {
      throw usageError(
        "--peek only looks.",
        "Leave out --peek, or --wait, --follow and --forward-to.",
      );
    }
    await (await import("../../../sessions/terminal.entry.ts")).showInbox(world, flags);
  },
});
