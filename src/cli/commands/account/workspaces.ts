import { refuseTogether } from "../../../lib/flags.ts";
import { columnsOf } from "../../../lib/output.ts";
import { oneLine } from "../../../lib/text.ts";
import { userApi } from "../../../signin/user_session.ts";
import { fittedTable } from "../../../lib/screen.ts";
import { defineCommand } from "../../command.ts";

export const workspaces = defineCommand({
  name: "workspaces",
  summary: "List the ids, slugs and names of your workspaces",
  examples: ["workspaces", "workspaces --json"],
  flags: {
    json: { help: "Print one JSON object per line" },
    quiet: { short: "q", help: "Print only the ids" },
  },

  async run(flags, world) {
    refuseTogether(flags, "json", ["quiet"]);
    const { stdout, stderr } = world;
    const rows = (await userApi(world).workspaces())
      .map(({ id, slug = "", name = "" }) => ({ id, slug, name }));

    if (rows.length === 0) return stderr.line("You are not a member of any workspace.");
    if (flags.quiet) return stdout.lines(rows.map(({ id }) => oneLine(id)));
    if (flags.json) return stdout.lines(rows.map((row) => JSON.stringify(row)));
    stdout.lines(
      fittedTable(
        [
          ["ID", "SLUG", "NAME"],
          ...rows.map((row) => Object.values(row)),
        ],
        columnsOf(stdout),
        2,
      ),
    );
  },
});
