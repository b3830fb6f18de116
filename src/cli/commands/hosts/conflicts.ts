import { homeOf } from "../../../home/home.ts";
import { type Harness, harnessChoices, HARNESSES } from "../../../hosts/registry.ts";
import { usageError } from "../../../lib/errors.ts";
import { isAbsolute, normalize } from "../../../lib/paths.ts";
import { oneLine } from "../../../lib/text.ts";
import { defineCommand } from "../../command.ts";

export const harnessConflicts = defineCommand({
  name: "harness-conflicts",
  summary: "List or remove the Papaya servers in coding agents' own settings",
  details: "An old entry can make a session act as another agent. No token is printed.",
  examples: ["harness-conflicts", "harness-conflicts --remove claude:user:papaya-old"],
  flags: {
    harness: { ...harnessChoices, repeatable: true, help: "Look only here; repeatable" },
    workingDirectory: { value: "DIR", help: "Look at this project's settings too, as a full path" },
    remove: { value: "ID", help: "Remove this entry, keeping a backup of its file" },
    timeout: { value: "SECONDS", number: "seconds", help: "For asking who each acts as (5)" },
    json: { help: "Print one JSON object" },
  },
  failsAsJson: true,

  async run({ harness, workingDirectory, remove, timeout = 5, json }, world) {
    if (workingDirectory !== undefined && !isAbsolute(workingDirectory)) {
      throw usageError("--working-directory is not a full path.", 'Give "$PWD" for this folder.');
    }
    if (!timeout) throw usageError("--timeout cannot be 0.", "Give some seconds.");
    const { listConflicts, removeConflict } = await import("../../../hosts/setup/hosts.entry.ts");
    const { stdout } = world;
    if (remove !== undefined) {
      const removed = await removeConflict(remove, world);
      const text = oneLine(`Removed ${removed.id}. The file as it was is ${removed.backup}`);
      return stdout.line(json ? JSON.stringify({ ok: true, removed }) : text);
    }
    const harnesses = harness.length ? [...new Set(harness as Harness[])] : HARNESSES;
    const directory = workingDirectory && normalize(workingDirectory);
    const conflicts = await listConflicts(harnesses, directory, timeout * 1000, world);
    if (json) {
      const home = homeOf(world);
      return stdout.line(
        JSON.stringify({
          ok: true,
          home,
          working_directory: directory ?? null,
          harnesses,
          conflicts,
        }),
      );
    }
    if (!conflicts.length) {
      return stdout.line("No coding agent has a Papaya server in its settings.");
    }
    stdout.lines(conflicts.flatMap((each) => [
      oneLine(`${each.id}${each.owned_by_this_connection ? " (this machine's own)" : ""}`),
      `  File:    ${oneLine(each.file)}`,
      `  Server:  ${oneLine(each.command ?? each.server_url ?? "")}`,
      `  Acts as: ${
        oneLine(
          each.identity
            ? `${each.identity.agent?.name} in ${each.identity.workspace?.name}`
            : `unknown. ${each.identity_error}`,
        )
      }`,
    ]));
  },
});
