/**
 * `listen --replay`: one saved envelope as a source, with no lease and no reports.
 *
 * @module
 */

import { newSessionId } from "../../agent/leases/ids.ts";
import { playFor } from "../../agent/playbook.ts";
import type { JobResult, JobSpec } from "../../jobs/job.ts";
import { whenAborted } from "../../lib/clock.ts";
import { workOf } from "../ledger/history.ts";
import { Ledger } from "../ledger/ledger.ts";
import { Scheduler } from "../scheduler.ts";
import { dependenciesOf, jobSettingOf, type Setup } from "../setup.ts";
import { shutdownOnSignals } from "../signals.ts";
import type { Claim, Source } from "../source.ts";
import { readEnvelope } from "./envelope.ts";

class ReplaySource implements Source, Claim {
  result: JobResult | undefined;
  #job: JobSpec;
  #tries = 0;
  /** On the clock's uptime. `Infinity` while it runs, and after its end. */
  #dueAt = 0;

  constructor(job: JobSpec, private readonly uptime: () => number) {
    this.#job = job;
  }

  claim(): Claim | undefined {
    if (this.tick() > 0) return undefined;
    this.#dueAt = Infinity;
    return this;
  }

  readonly ended: Claim["ended"] = (result, fate) => {
    this.result = result;
    if (fate.next === "end") return;
    this.#job = { ...this.#job, conversation: result.conversation };
    this.#tries = fate.tries;
    this.#dueAt = this.uptime() + fate.delayMs;
  };
  readonly acquire: Claim["acquire"] = () => Promise.resolve(this.#job);
  readonly standing: Claim["standing"] = () => ({ work: "unleased", tries: this.#tries, ageMs: 0 });
  readonly tick = (): number => this.#dueAt - this.uptime();
  readonly expectsMore = (): boolean => this.#dueAt < Infinity;
  readonly run = (): Promise<void> => Promise.resolve();
  waiting(): undefined {}
  release(): void {}
  ring(): void {}
}

/** Runs a saved envelope, whatever the playbook and filters say. Exits 1 unless it succeeds. */
export async function replay(file: string, setup: Setup): Promise<number> {
  const { emit, policy, world } = setup;
  const event = readEnvelope(file, world);
  const setting = await jobSettingOf(setup);
  await using _worktrees = setting.worktrees;
  using ledger = new Ledger(":memory:");
  const { guidance } = playFor(event, await policy.playbook().catch(() => ({})));
  const source = new ReplaySource({
    ...workOf(event),
    jobId: `replay-${event.id}`,
    input: { event, guidance, leaseId: newSessionId("l") },
    conversation: undefined,
  }, world.clock.uptime);
  const scheduler = new Scheduler({ ...dependenciesOf(setup, setting, ledger), once: true });
  whenAborted(shutdownOnSignals(emit, () => 0).draining, () => scheduler.stop());
  await scheduler.run([source]);
  const { cause } = source.result ?? {};
  const interrupted = cause?.kind === "stopped" && cause.reason === "shutdown";
  return interrupted || cause?.kind === "done" || cause?.kind === "question" ? 0 : 1;
}
