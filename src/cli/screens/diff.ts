import { homeOf } from "../../home/home.ts";
import { nameOf } from "../../jobs/job.ts";
import { UserError } from "../../lib/errors.ts";
import { redact } from "../../lib/redact.ts";
import { printable } from "../../lib/text.ts";
import type { World } from "../../lib/world.ts";
import { findJob } from "../../listener/control/find.ts";
import { allRuns } from "../../listener/overview.ts";

const COLOURS: Readonly<Record<string, string>> = { "+": "32", "-": "31", "@": "36" };

export async function showDiff(
  { stat }: { stat: boolean },
  named: string,
  world: World,
): Promise<void> {
  const { env, stderr, stdout } = world;
  const home = homeOf(world);
  const job = findJob(home, named);
  const directory = allRuns(home).find((run) => run.subject === job.subject && run.directory)
    ?.directory;
  const { diffOf } = await import("../../jobs/worktrees/diff.entry.ts");
  const flags = stat ? ["--stat"] : stdout.isTerminal() ? [] : ["--binary"];
  const diff = directory ? await diffOf(directory, env, flags) : undefined;
  if (diff === undefined) {
    throw new UserError(`${nameOf(job)} has no worktree or branch to compare.`, {
      hint: "It has not run yet, worked in your own folder, or left nothing to keep.",
    });
  }
  if (!diff.length) return stderr.line(`${nameOf(job)} has changed nothing.`);
  // A patch is exact for `git apply`. On a terminal, a job's text must not drive it.
  if (!stdout.isTerminal()) return stdout.verbatim(diff);
  stdout.lines(
    redact(printable(new TextDecoder().decode(diff))).replace(/\n$/, "").split("\n").map((line) => {
      const colour = env.NO_COLOR ? undefined : COLOURS[line[0] ?? ""];
      return colour ? `\x1b[${colour}m${line}\x1b[0m` : line;
    }),
  );
}
