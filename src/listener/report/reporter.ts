/**
 * Tells people in Papaya how their work is going, with no model. It hears the listener's events,
 * decides what to post, and leaves that in the outbox, so that no job waits for a report.
 *
 * @module
 */

import { sleep, whenAborted } from "../../lib/clock.ts";
import type { JobResult } from "../../jobs/job.ts";
import type { PapayaEvent } from "../../papaya/events.ts";
import type { Completion } from "../../papaya/jobs_api.ts";
import { ReportsApi } from "../../papaya/reports_api.ts";
import type { Dependencies } from "../dependencies.ts";
import { decide, lostClaimNotice, problemNotice } from "./decide.ts";
import { Poster, type PosterDependencies } from "./poster.ts";
import type { ListenerEvent } from "./events.ts";
import { type News, newsOf } from "./news.ts";
import { Outbox } from "./outbox.ts";
import { type MachineState, MOST_ROWS, snapshotOf } from "./snapshot.ts";
import { SnapshotKeeper } from "./snapshot_keeper.ts";
import { Subjects } from "./subjects.ts";
import { machineTrouble } from "./wording.ts";

export type ReporterDependencies =
  & PosterDependencies
  & Pick<Dependencies, "ledger" | "limits" | "once" | "program" | "emit">;

/** How long an exit waits for Papaya to take the last posts. The rest go at the next start. */
const LAST_TRY_MS = 5000;
/**
 * How long a release waits for posts that need no lease, and under `--once` for a result. Papaya may
 * take a work item that is released without a comment for one that nobody has done.
 */
const PATIENCE_MS = { posts: 10_000, comment: 300_000, once: 60_000 };
/** Someone may have answered where we do not hear it, as by closing the item. */
const QUESTION_SHOWN_MS = 7 * 24 * 3_600_000;

export class Reporter {
  readonly #deps: ReporterDependencies;
  readonly #outbox: Outbox;
  readonly #subjects: Subjects;
  readonly #snapshots: SnapshotKeeper;
  #trouble: MachineState["trouble"];

  constructor(deps: ReporterDependencies) {
    this.#deps = deps;
    this.#outbox = new Outbox({ ...deps, poster: new Poster(deps) });
    this.#subjects = new Subjects(deps.ledger);
    this.#snapshots = new SnapshotKeeper({
      ...deps,
      api: new ReportsApi(deps.http, deps.workspaceId),
      snapshot: (listening) => snapshotOf(this.#state(listening)),
    });
  }

  /** Dispatched jobs' results, which share the outbox. */
  readonly results = {
    hold: (jobId: string, completion: Completion): void =>
      this.#outbox.hold(`job=${jobId}`, { type: "completion", jobId, completion }),
    send: (jobId: string, completion: Completion): void =>
      this.#outbox.add(`job=${jobId}`, { type: "completion", jobId, completion }),
  };

  hear(heard: ListenerEvent): void {
    if (heard.type === "job_ended") this.#noteHealth(heard.result);
    if (heard.type === "job_started" || heard.type === "job_ended") this.#snapshots.changed();
    if (heard.type === "claim_lost") this.#outbox.add("owner", lostClaimNotice(heard.id));
    const found = newsOf(heard);
    if (found) this.#tell(found.event, found.news);
  }

  /**
   * Waits for a subject's posts, so that they show before its release. An instruction's result needs
   * the lease: false says that it is still unsent as we stop, and that the lease is best kept.
   */
  async beforeRelease(subject: string, draining: AbortSignal): Promise<boolean> {
    const { clock, once } = this.#deps;
    const outbox = this.#outbox;
    if (!outbox.has(subject)) return true;
    const over = new AbortController();
    const endAfter = (ms: number): void =>
      void sleep(clock, ms, over.signal).then(() => over.abort());
    const commenting = !once && subject.startsWith("work_item:") && outbox.has(subject, "reply");
    if (commenting) endAfter(PATIENCE_MS.comment);
    else if (!outbox.has(subject, "result")) endAfter(PATIENCE_MS.posts);
    else if (once) endAfter(PATIENCE_MS.once);
    if (draining.aborted) endAfter(LAST_TRY_MS);
    draining.addEventListener("abort", () => endAfter(LAST_TRY_MS), { signal: over.signal });
    await outbox.sent(subject, commenting ? "reply" : "result", over.signal);
    over.abort();
    return !(draining.aborted && outbox.has(subject, "result"));
  }

  /** Posts until `ended` aborts, and for a moment more. Never rejects. */
  async run(ended: AbortSignal): Promise<void> {
    const { clock, emit } = this.#deps;
    const giveUp = new AbortController();
    whenAborted(ended, () => sleep(clock, LAST_TRY_MS, giveUp.signal).then(() => giveUp.abort()));
    await Promise.all(
      [this.#outbox, this.#snapshots].map((each) => each.run(ended, giveUp.signal)),
    );
    giveUp.abort();
    if (this.#outbox.size) emit({ type: "reports_kept", count: this.#outbox.size });
  }

  #tell(event: PapayaEvent, news: News): void {
    const { clock, program } = this.#deps;
    const subject = event.subject!;
    const before = this.#subjects.recall(subject);
    const { posts, memory } = decide(event, news, before, program !== "command");
    for (const post of posts) this.#outbox.add(subject, post);
    if (JSON.stringify(memory) === JSON.stringify(before)) return;
    this.#subjects.remember(subject, memory, clock.now());
  }

  /** The circuit breaker has judged the run by now, and shows its verdict as the pause. */
  #noteHealth({ cause }: JobResult): void {
    const { clock, ledger } = this.#deps;
    if (cause.kind === "done" || cause.kind === "question") this.#trouble = undefined;
    if (cause.kind !== "passing_fault") return;
    const pause = ledger.fact("pause");
    const why = machineTrouble(cause.fault);
    if (!pause || pause.until <= clock.now() || why === this.#trouble?.why) return;
    this.#trouble = { why, since: clock.now() };
    for (const post of problemNotice({ why, detail: pause.reason })) {
      this.#outbox.add("owner", post);
    }
  }

  #state(listening: boolean): MachineState {
    const { clock, ledger, limits } = this.#deps;
    return {
      listening,
      slots: limits.slots.work,
      waiting: ledger.queue.size(),
      trouble: this.#trouble,
      runs: ledger.history.recent(),
      questions: this.#subjects.questions(clock.now() - QUESTION_SHOWN_MS, MOST_ROWS),
    };
  }
}
