/**
 * Makes delivery the last part of a job, so that it happens under the subject's lease and ends in
 * the job's own report.
 *
 * A finished run is in the ledger before its delivery starts. If that fails or is cut short, the
 * event's next try goes on from there, and the program does not run again.
 *
 * @module
 */

import type { JobHandle, JobResult, JobSpec, StopReason } from "../../jobs/job.ts";
import { isUserError, messageOf } from "../../lib/errors.ts";
import { redact } from "../../lib/redact.ts";
import { isOwnEvent, type PapayaEvent } from "../../papaya/events.ts";
import type { DeliveryRecord } from "../ledger/deliveries.ts";
import type { ListenerEvent } from "../report/events.ts";
import { verdictOf } from "../report/verdict.ts";
import type { DeliveryDependencies } from "./dependencies.ts";
import { PullRequestFollower } from "./follower.ts";
import { briefing } from "./messages.ts";
import { afterPerson } from "./next_step.ts";
import { aboutOf, isDelivered } from "./origin.ts";
import { publish } from "./publish.ts";

const NO_PROGRAM = -1;

export class Deliverer {
  readonly follower: PullRequestFollower;
  readonly #deps: DeliveryDependencies;

  constructor(deps: DeliveryDependencies) {
    this.#deps = deps;
    this.follower = new PullRequestFollower(deps);
  }

  readonly runJob = (job: JobSpec): JobHandle => {
    const { program, runJob } = this.#deps;
    const { input } = job;
    if (!("event" in input) || !isDelivered(input.event)) return runJob(job);
    const stopping = new AbortController();
    const started = Promise.withResolvers<JobHandle | undefined>();
    let inner: JobHandle | undefined;
    const start = (spec: JobSpec): Promise<JobResult> => {
      stopping.signal.throwIfAborted();
      started.resolve(inner = runJob(spec));
      return inner.result;
    };
    return {
      result: this.#work(job, input, start, stopping.signal)
        .finally(() => started.resolve(undefined)),
      takesMessages: program !== "command",
      stop(reason) {
        stopping.abort(reason);
        inner?.stop(reason);
      },
      send: async (text) => await (await started.promise)?.send(text) ?? false,
      pulse: () => inner?.pulse() ?? { beat: 0 },
    };
  };

  /** A job's end comes inside the transaction that saves its report, and so does this. */
  hear(news: ListenerEvent): void {
    const { clock, ledger: { deliveries } } = this.#deps;
    if (news.type !== "job_ended" || news.fate.next !== "end") return;
    const record = deliveries.of(news.job.subject);
    if (!record?.pending) return;
    const { delivery, change } = news.result;
    const ended = { ...record, pending: undefined };
    if (!delivery) return void deliveries.save(ended);
    if (delivery.is === "held") return void deliveries.save({ ...ended, held: delivery.held });
    if (delivery.is === "unchanged") return void deliveries.save({ ...ended, held: undefined });
    const { input } = news.job;
    const follow = { ...record.follow, checks: undefined, waiting: undefined };
    deliveries.save({
      ...ended,
      held: undefined,
      delivered: { commit: change!.commit, at: clock.now() },
      follow: "event" in input && isOwnEvent(input.event.id) ? follow : afterPerson(follow),
    });
  }

  async #work(
    job: JobSpec,
    { event, messages = [] }: { event: PapayaEvent; messages?: readonly string[] },
    start: (job: JobSpec) => Promise<JobResult>,
    signal: AbortSignal,
  ): Promise<JobResult> {
    const { ledger: { deliveries }, targets } = this.#deps;
    const { pending } = deliveries.of(job.subject) ?? {};
    // A follow-up that has come since is for the program to read.
    const goesOn = pending?.eventId === event.id && messages.length <= pending.messages;
    let result = goesOn ? pending.result : undefined;
    try {
      result ??= await this.#run(job, event, start, signal);
      const target = this.#isToDeliver(result) && targets.of(result.change!.repository);
      if (!target) return result;
      const record = this.#notePending(event, messages.length, result);
      const deps = { ...this.#deps, ...target, follower: this.follower, signal };
      return { ...result, delivery: await publish(record, result, deps) };
    } catch (error) {
      const ended = { exitCode: NO_PROGRAM, ...result };
      if (signal.aborted) {
        return { ...ended, cause: { kind: "stopped", reason: signal.reason as StopReason } };
      }
      const summary = isUserError(error) ? `${error.message} ${error.hint}` : messageOf(error);
      return { ...ended, cause: { kind: "passing_fault", fault: "undelivered" }, summary };
    }
  }

  async #run(
    job: JobSpec,
    event: PapayaEvent,
    start: (job: JobSpec) => Promise<JobResult>,
    signal: AbortSignal,
  ): Promise<JobResult> {
    const { ledger: { deliveries }, targets } = this.#deps;
    await this.follower.catchUp(job.subject, signal);
    const found = deliveries.of(job.subject);
    if (found?.pending) deliveries.save({ ...found, pending: undefined });
    if (isOwnEvent(event.id) && found?.ended) {
      const finish = { outcome: "nothing_to_do", summary: "The pull request has ended." } as const;
      return { cause: { kind: "done" }, exitCode: NO_PROGRAM, closing: { finish } };
    }
    const record = found?.ended ? undefined : found;
    const moved = record && await this.#movedBranch(record, signal);
    return await start({
      ...job,
      async briefing(checkout) {
        const { github } = targets.of(checkout) ?? {};
        const { isPublic } = await github?.describe(signal).catch(() => undefined) ?? {};
        const { allowCiChanges } = targets.setting;
        return briefing({ opensPullRequest: !!github, isPublic, allowCiChanges, record, moved });
      },
    });
  }

  /** Fetches the delivered branch, and names it if someone else has pushed there. */
  async #movedBranch(
    { repository, branch, pushed }: DeliveryRecord,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const { remote } = this.#deps.targets.of(repository) ?? {};
    // It may not be there. Whatever else is wrong, the push will meet and report.
    const tip = branch && await remote?.fetch(branch, signal).catch(() => undefined);
    return tip && !pushed.includes(tip) ? `${remote!.name}/${branch}` : undefined;
  }

  #isToDeliver({ cause, change, closing = {}, summary }: JobResult): boolean {
    const lastWords = this.#deps.program === "command" ? undefined : summary;
    return cause.kind === "done" && !!change?.commits &&
      verdictOf(closing, lastWords, true).outcome === "done";
  }

  #notePending(event: PapayaEvent, messages: number, result: JobResult): DeliveryRecord {
    const { deliveries } = this.#deps.ledger;
    const { repository } = result.change!;
    const earlier = deliveries.of(event.subject!);
    // Its cost and its progress are counted once, with the run itself.
    const kept = JSON.parse(
      JSON.stringify({ ...result, costUsd: undefined, progressed: undefined }),
      (key, value) => ["summary", "title", "lastPost"].includes(key) ? redact(value) : value,
    );
    return deliveries.save({
      subject: event.subject!,
      repository,
      pushed: [],
      follow: {},
      ...earlier?.repository === repository && earlier,
      about: { ...earlier?.about, ...aboutOf(event) },
      pending: { eventId: event.id, messages, result: kept },
    });
  }
}
