import type { Check } from "../../../doctor/check.ts";
import { homeOf } from "../../../home/home.ts";
import { hookLogPath, hookLogTail } from "../../../home/hook_log.ts";
import { redact } from "../../../lib/redact.ts";
import { showPage, table } from "../../../lib/screen.ts";
import { counted, oneLine } from "../../../lib/text.ts";
import { defineCommand } from "../../command.ts";

const flags = { json: { help: "Print one JSON object" } } as const;
const LOG_LINES = 20;

const failures = (checks: Check[]): number => checks.filter((c) => c.status === "fail").length;

function checkLines(checks: Check[]): string[] {
  return table(checks.flatMap(({ check, status, message, fix }) => [
    [status === "fail" ? "FAIL" : status, check, message],
    ...fix ? [["", "", `→ ${fix}`]] : [],
  ]));
}

export const doctor = defineCommand({
  name: "doctor",
  summary: "Check the set-up, and say how to fix what is wrong",
  details: "It checks tokens, the network, the clock, file modes, PATH, each host's plugin,\n" +
    "the sandbox, services, and the last listener's --deliver. It exits 1 if a check fails.",
  examples: ["doctor", "doctor --json"],
  flags: {
    ...flags,
    deliver: {
      choices: ["push", "pr"],
      help: "Check that listen --deliver would work in this folder",
    },
  },

  async run({ json, deliver }, world) {
    const checks = await (await import("../../../doctor/doctor.entry.ts")).allChecks(
      world,
      deliver,
    );
    const failed = failures(checks);
    const verdict = failed ? `${counted(failed, "check")} failed.` : "No check failed.";
    if (json) world.stdout.line(JSON.stringify({ ok: !failed, checks }));
    else showPage(world.stdout, [...checkLines(checks), "", verdict]);
    return failed ? 1 : 0;
  },
});

export const hooksDoctor = defineCommand({
  name: "hooks doctor",
  summary: "Show which hooks are registered, and the end of their log",
  details: "It needs no network, and exits 1 if a check fails.",
  examples: ["hooks doctor"],
  flags,

  async run({ json }, world) {
    const checks = await (await import("../../../doctor/doctor.entry.ts")).hookChecks(world);
    const home = homeOf(world);
    const log = hookLogTail(home, LOG_LINES).map((line) => oneLine(redact(line)));
    const heading = log.length
      ? `The end of ${hookLogPath(home)}:`
      : "The hooks have logged nothing.";
    world.stdout.lines(
      json
        ? [JSON.stringify({ ok: !failures(checks), checks, log })]
        : [...checkLines(checks), "", heading, ...log.map((line) => `  ${line}`)],
    );
    return failures(checks) ? 1 : 0;
  },
});
