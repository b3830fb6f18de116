import { homeOf } from "../../../home/home.ts";
import { jobIdOf } from "../../../jobs/job.ts";
import { jobFolder } from "../../../jobs/logs/log.ts";
import { LogReader } from "../../../jobs/logs/reader.ts";
import { sleep } from "../../../lib/clock.ts";
import { UserError } from "../../../lib/errors.ts";
import { exists } from "../../../lib/files.ts";
import { defineCommand } from "../../command.ts";

const FOLLOW_MS = 200;

export const logs = defineCommand({
  name: "logs",
  summary: "Show a run's output; the latest run's unless one is named",
  examples: ["logs", "logs -f event-4512"],
  operands: "[job]",
  flags: {
    follow: { short: "f", help: "Keep showing output until the run ends" },
    json: { help: "Print one JSON object per line of output" },
  },

  async run({ follow, json }, world, [named]) {
    const { jobReports } = await import("../../../listener/report/reports.entry.ts");
    const home = homeOf(world);
    const runs = jobReports(home);
    const isKnown = (id: string): boolean =>
      runs.some(({ jobId }) => jobId === id) || exists(jobFolder(home, id));
    // The console shows an event by its number alone.
    const meant = !named
      ? [runs[0]?.jobId]
      : [named, /^\d+$/.test(named) && jobIdOf(Number(named))];
    const id = meant.find((each) => each && isKnown(each));
    if (!id) {
      throw new UserError(named ? `There is no job "${named}".` : "No job has run here yet.", {
        hint: "See papaya-agent jobs",
      });
    }

    using reader = new LogReader(home, id);
    for (let more = true; more && !world.signal.aborted;) {
      // Asked before reading, so that a run's last lines are never missed.
      more = follow && jobReports(home).some(({ jobId, outcome }) => jobId === id && !outcome);
      const lines = reader.newLines();
      world.stdout.lines(json ? lines.map((line) => JSON.stringify({ job_id: id, line })) : lines);
      if (more) await sleep(world.clock, FOLLOW_MS, world.signal);
    }
  },
});
