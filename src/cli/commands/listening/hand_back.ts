import { apiOf, resolveConnection } from "../../../agent/connection.ts";
import { isWorkItem } from "../../../agent/leases/ids.ts";
import { harnessNamed } from "../../../hosts/registry.ts";
import { usageError } from "../../../lib/errors.ts";
import { counted } from "../../../lib/text.ts";
import { listenFlags } from "../../../listener/flags.ts";
import { defineCommand } from "../../command.ts";

export const handBack = defineCommand({
  name: "hand-back",
  summary: "Give up this machine's hold on work items",
  details: "Papaya keeps sending a work item to the machine that took it, until it is handed back.",
  examples: ["hand-back", "hand-back --subject work_item:3f6b2c1e-8a4d-4e0f-9c55-0d1e2f3a4b5c"],
  flags: {
    subject: { value: "work_item:UUID", help: "Only this one, and release any run on it" },
    harness: { ...listenFlags.harness, help: "Whose connection holds it (the latest one)" },
    agent: { value: "REF", help: "Which agent holds it (the one that connect chose)" },
    json: { help: "Print one JSON object" },
  },
  failsAsJson: true,

  async run({ subject, harness, agent, json }, world) {
    if (subject !== undefined && !isWorkItem(subject)) {
      throw usageError(
        `"${subject}" is not a work item.`,
        "Give work_item: and then its UUID in lower case.",
        "invalid_subject",
      );
    }
    const api = apiOf(resolveConnection(world, { agent, harness: harnessNamed(harness) }));
    const { holdsEnded, releasedRun } = await api.handBack(subject, { signal: world.signal });
    if (json) {
      return world.stdout.line(JSON.stringify({
        ok: true,
        subject: subject ?? null,
        handed_back: holdsEnded > 0,
        holds_ended: holdsEnded,
        released_run: releasedRun,
      }));
    }
    const released = releasedRun ? " Its lease was released." : "";
    world.stdout.line(
      holdsEnded
        ? `Handed back ${subject ?? counted(holdsEnded, "work item")}.${released}`
        : `This machine was not holding ${subject ?? "any work item"}.${released}`,
    );
  },
});
