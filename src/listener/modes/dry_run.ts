/**
 * Ways to try a listener before trusting it. None reserves, acks or declares anything.
 *
 * @module
 */

import { join } from "pathe";
import { apiOf } from "../../agent/connection.ts";
import { playFor } from "../../agent/playbook.ts";
import { newSessionId } from "../../agent/leases/ids.ts";
import { EventJob } from "../../jobs/event_job.ts";
import { messageOf, usageError } from "../../lib/errors.ts";
import { ifExists, readText, remove } from "../../lib/files.ts";
import { isRecord, parseExact } from "../../lib/json.ts";
import { expandPath } from "../../lib/platform.ts";
import { STOP_GRACE_MS } from "../../lib/process_tree.ts";
import { counted, duration, oneLine, printable } from "../../lib/text.ts";
import type { World } from "../../lib/world.ts";
import { EventStream } from "../../papaya/event_stream.ts";
import { eventOf, type PapayaEvent } from "../../papaya/events.ts";
import { JobsApi } from "../../papaya/jobs_api.ts";
import type { ListenFlags } from "../flags.ts";
import { Intake } from "../sources/events/intake.ts";
import { titleOf } from "../ledger/history.ts";
import { Ledger, ledgerPath } from "../ledger/ledger.ts";
import { settlementOf } from "../retry_policy.ts";
import { jobSettingOf, resumeLedger, type Setup } from "../setup.ts";
import { shutdownOnSignals } from "../signals.ts";
import { about, triage } from "../sources/events/triage.ts";

function readEnvelope(file: string, world: World): PapayaEvent {
  const unreadable = (problem: string): Error =>
    usageError(
      `${file} ${problem}.`,
      "Give a file that holds one event, such as a copy of a job's $PAPAYA_EVENT_FILE.",
    );
  let envelope: unknown;
  try {
    const text = readText(expandPath(file, world));
    envelope = text === undefined ? undefined : parseExact(text);
  } catch (error) {
    throw unreadable(`cannot be read as JSON (${messageOf(error)})`);
  }
  if (envelope === undefined) throw unreadable("does not exist");
  const event = isRecord(envelope) && (eventOf(envelope) ?? eventOf({ ...envelope, id: 0 }));
  if (!event || !event.kind) throw unreadable('is not an envelope: it has no "kind"');
  return event;
}

/** Exits 0 if the patterns let the event through, and 1 if not. */
export async function explainMatch(
  file: string,
  flags: ListenFlags,
  world: World,
): Promise<number> {
  const { canonicalString, eventFilter } = await import("../filter/filter.entry.ts");
  const filter = eventFilter(flags);
  const event = readEnvelope(file, world);
  const refusal = await filter(event);
  world.stdout.lines([
    `Canonical: ${printable(canonicalString(event))}`,
    `Verdict: ${refusal ?? "run"}`,
  ]);
  return refusal ? 1 : 0;
}

/** Reads the stream into a copy of the ledger, and lists what is then waiting. */
export async function dryRun(setup: Setup): Promise<void> {
  const { connection, limits, policy, screen, world: { clock, signal, stdout } } = setup;
  using copy = copyOfLedger(ledgerPath(connection.home, connection.id));
  const { ledger } = copy;
  resumeLedger(ledger, setup);
  const intake = new Intake({ clock, ledger, policy, say: screen.say });
  await new EventStream({
    ...{ clock, signal },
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
    if (!verdict.run) screen.say("note", about(event, verdict.reason ?? "ignored"));
    else if (entry.state === "lost") screen.say("note", about(event, "held by another session"));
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

function copyOfLedger(path: string): Disposable & { ledger: Ledger } {
  const folder = Deno.makeTempDirSync({ prefix: "papaya-dry-run-" });
  const copy = join(folder, "ledger.sqlite");
  if (ifExists(() => Deno.statSync(path))) {
    using original = new Ledger(path);
    original.run("VACUUM INTO ?", copy);
  }
  const ledger = new Ledger(copy);
  return {
    ledger,
    [Symbol.dispose]() {
      ledger[Symbol.dispose]();
      remove(folder);
    },
  };
}

/** Runs a saved envelope, whatever the playbook and filters say. Exits 1 unless it succeeds. */
export async function replay(file: string, setup: Setup): Promise<number> {
  const { policy, screen: { say }, world } = setup;
  const event = readEnvelope(file, world);
  const setting = await jobSettingOf(setup);
  await using _worktrees = setting.worktrees;
  const { guidance } = playFor(event, await policy.playbook());
  say("info", about(event, "replaying with no lease"));
  const startedAt = world.clock.now();
  const { result } = new EventJob({
    id: `replay-${event.id}`,
    ...{ event, guidance },
    sessionId: newSessionId("l"),
    conversation: undefined,
    signal: shutdownOnSignals(say, () => 0).draining,
    graceMs: STOP_GRACE_MS,
    onStart: () => {},
    onConversation: () => {},
  }, setting);
  const ended = await result;
  const durationMs = world.clock.now() - startedAt;
  const { outcome, detail } = settlementOf(ended, { durationMs, stopReason: "shutdown" });
  const worked = outcome === "succeeded";
  const why = worked || !detail ? "" : ` (${detail})`;
  say(worked ? "good" : "warning", about(event, `${outcome} after ${duration(durationMs)}`) + why);
  return worked || ended.stopped ? 0 : 1;
}
