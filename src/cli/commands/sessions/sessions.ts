import { duration } from "../../../lib/text.ts";
import { columnsOf } from "../../../lib/output.ts";
import { fittedTable } from "../../../lib/screen.ts";
import { defineCommand } from "../../command.ts";

export const sessions = defineCommand({
  name: "sessions",
  summary: "List the live sessions on this machine",
  examples: ["sessions", "sessions --json"],
  flags: { json: { help: "Print a JSON array" } },

  async run({ json }, world) {
    const rows = await (await import("../../../sessions/terminal.entry.ts")).listSessions(world);
    if (json) return world.stdout.line(JSON.stringify(rows));
    if (!rows.length) return world.stderr.line("No session is live on this machine.");
    world.stdout.lines(fittedTable(
      [
        ["SESSION", "AGENT", "HOST", "ON CALL", "PENDING", "AGE", "DIRECTORY"],
        ...rows.map((row) => [
          row.session_id,
          row.agent_ref,
          row.harness ?? "other",
          row.on_call ? "yes" : "no",
          String(row.pending),
          duration(world.clock.now() - Date.parse(row.started_at)),
          row.cwd,
        ]),
      ],
      columnsOf(world.stdout),
      6,
    ));
  },
});
