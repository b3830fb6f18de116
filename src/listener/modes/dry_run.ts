/**
 * `listen --dry-run`: what would run. It reserves, acks and declares nothing.
 *
 * @module
 */

import { apiOf } from "../../agent/connection.ts";
import { remove } from "../../lib/files.ts";
import { join } from "../../lib/paths.ts";
import { counted, oneLine, printable } from "../../lib/text.ts";
import { EventStream } from "../../papaya/event_stream.ts";
import { JobsApi } from "../../papaya/jobs_api.ts";
import { titleOf } from "../ledger/history.ts";
import { existingLedger, Ledger } from "../ledger/ledger.ts";
import { about } from "../report/lines.ts";
import { resumeLedger, type Setup } from "../setup.ts";
import { Intake } from "../sources/events/intake.ts";
import { triage } from "../sources/events/triage.ts";

/** Reads the stream into a copy of the ledger, and lists what is then waiting. */
export async function dryRun(setup: Setup): Promise<void> {
  const { connection, limits, policy, emit, world: { clock, signal, stdout } } = setup;
  using copy = copyOfLedger(connection);
  const { ledger } = copy;
  resumeLedger(ledger, setup);
  const intake = new Intake({ clock, ledger, limits, policy, emit });
  await new EventStream({
    clock,
    signal,
    // Under a listener's own process id, a pull would put this machine on call.
    api: apiOf(connection, "listener-dry-run"),
    since: ledger.fact("position"),
    intervalMs: limits.pollMs,
    onPage: (page) => intake.take(page),
    onFailure: () => {},
  }).catchUp();

  let runs = 0;
  for (const entry of ledger.queue.list(Infinity)) {
    const event = ledger.queue.event(entry.id);
    const verdict = await triage(event, intake.ageOf(entry.datedAt), policy);
    if (!verdict.run) emit({ type: "skipped", event, reason: verdict.reason ?? "ignored" });
    else if (entry.state === "lost") emit({ type: "outbid", event, holder: undefined });
    else {
      runs++;
      const line = about(event, "would run (the playbook says act)");
      stdout.line(printable(`${line} ${JSON.stringify(titleOf(event) ?? "")}`));
    }
  }
  const jobs = setup.flags.allowFrom.length ? 0 : await listDispatched(setup);
  const work = counted(runs, "event") + (jobs ? ` and ${counted(jobs, "dispatched job")}` : "");
  stdout.line(`${work} would run. Nothing was reserved, acked or declared.`);
}

/** The same, for a machine that follows no events. */
export async function dryRunDispatched(setups: readonly Setup[]): Promise<void> {
  let jobs = 0;
  for (const setup of setups) jobs += await listDispatched(setup);
  setups[0]!.world.stdout.line(
    `${counted(jobs, "dispatched job")} would run. Nothing was claimed.`,
  );
}

/** Returns how many are queued. Their prompts come only with a claim. */
async function listDispatched({ connection, world: { signal, stdout } }: Setup): Promise<number> {
  const ids = await new JobsApi(apiOf(connection).http).queued(signal);
  stdout.lines(ids.map((id) => `job=${oneLine(id, 200)} would run for @${connection.agent.ref}`));
  return ids.length;
}

function copyOfLedger({ home, id }: Setup["connection"]): Disposable & { ledger: Ledger } {
  const folder = Deno.makeTempDirSync({ prefix: "papaya-dry-run-" });
  const copy = join(folder, "ledger.sqlite");
  using original = existingLedger(home, id);
  original?.run("VACUUM INTO ?", copy);
  const ledger = new Ledger(copy);
  return {
    ledger,
    [Symbol.dispose]() {
      ledger[Symbol.dispose]();
      remove(folder);
    },
  };
}
