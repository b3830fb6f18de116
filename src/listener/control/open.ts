/**
 * `jobs open`: a job's conversation in this terminal, in its worktree and its sandbox.
 *
 * @module
 */

import { newSessionId } from "../../agent/leases/ids.ts";
import { eventIdOf, nameOf } from "../../jobs/job.ts";
import { runJob } from "../../jobs/run.ts";
import { UserError } from "../../lib/errors.ts";
import { parseFlags } from "../../lib/flags.ts";
import { tryLock } from "../../lib/lock.ts";
import { fileSafe, oneLine } from "../../lib/text.ts";
import type { World } from "../../lib/world.ts";
import { eventOf } from "../../papaya/events.ts";
import { listenFlags } from "../flags.ts";
import { Ledger } from "../ledger/ledger.ts";
import { detailOf } from "../report/detail.ts";
import type { Emit } from "../report/events.ts";
import { jobSettingOf, setUp } from "../setup.ts";
import { ask } from "./client.ts";
import { findJob } from "./find.ts";

export async function openJob(named: string, home: string, world: World): Promise<number> {
  const job = findJob(home, named);
  const { jobId, subject, kind, ledgerPath, run } = job;
  const [name, id] = [nameOf(job), eventIdOf(jobId)];
  using ledger = new Ledger(ledgerPath);
  const conversation = run && run.worker !== "command" &&
    ledger.history.conversation(subject, run.worker);
  if (!conversation) {
    throw new UserError(`${name} has no conversation to open.`, {
      hint: "Only a coding agent's run has one. See papaya-agent logs",
    });
  }
  if (id === undefined && job.state === "running") {
    throw new UserError(`${name} is a dispatched job, which cannot wait for you.`, {
      hint: `Let it end, or run papaya-agent jobs cancel ${name}`,
    });
  }
  const { flags, cwd } = ledger.fact("started") ?? { cwd: ledger.fact("listener")!.directory };
  const emit: Emit = (news) => news.type === "job_output" && world.stderr.lines(news.lines);
  const setting = await jobSettingOf(
    await setUp(
      { ...parseFlags(listenFlags, [], "").values, ...flags, harness: run.worker, run: undefined },
      { ...world, cwd },
      emit,
      undefined,
    ),
  );
  await using _worktrees = setting.worktrees;

  const lockPath = ledgerPath.replace(/sqlite$/, `open-${fileSafe(subject)}.lock`);
  using held = tryLock(lockPath);
  if (!held) {
    throw new UserError(`${name} is open in another terminal.`, { hint: "Leave it there first." });
  }
  if (job.state === "running") world.stderr.line(`Stopping ${name}…`);
  // A listener that starts meanwhile must find this too.
  const answer = id !== undefined &&
    await ask(ledgerPath, { do: "open", jobId, subject, lockPath }, world);
  if (answer !== "done" && id !== undefined) {
    world.stderr.line(`This machine has no lease on ${name}, so Papaya may give it to another.`);
  }

  const event = eventOf({ id: id ?? 0, kind, subject })!;
  const result = await runJob({
    ...job,
    input: { event, guidance: "", leaseId: newSessionId("l", id) },
    conversation,
    interactive: true,
  }, setting).result;
  if (result.exitCode === -1) {
    throw new UserError(`${name} could not be opened: ${oneLine(detailOf(result))}`, {
      hint: "See papaya-agent doctor",
    });
  }
  if (result.change) world.stderr.line(`Its commits are on ${result.change.branch}.`);
  if (job.state !== "ended") {
    world.stderr.line(`The job goes on unattended. To end it: papaya-agent jobs cancel ${name}`);
  }
  return result.exitCode;
}
