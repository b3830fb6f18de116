/**
 * Follows open pull requests until they are merged or closed.
 *
 * It runs no job. It puts a round of work in the queue as an event of the listener's own, which is
 * then leased, run and retried like any other. What it has seen is saved with that event or with
 * its report, so a crash neither loses nor repeats one.
 *
 * @module
 */

import type { Comment, GitHub, Pull } from "../../jobs/delivery/github.ts";
import type { Remote } from "../../jobs/delivery/remote.ts";
import { sleep } from "../../lib/clock.ts";
import { isUserError } from "../../lib/errors.ts";
import type { DeliveryRecord, Follow } from "../ledger/deliveries.ts";
import type { Source } from "../source.ts";
import type { DeliveryDependencies } from "./dependencies.ts";
import * as say from "./messages.ts";
import { afterPerson, nextStep, type Round } from "./next_step.ts";
import { pullRequestEvent } from "./origin.ts";

/** A failed check waits this long for the others, so that one try can mend them all. */
const CHECKS_PATIENCE_MS = 30 * 60_000;
const MOST_LOGS = 5;
/** For news that is told and never queued. */
const NEWS_ID = -1;

export class PullRequestFollower implements Source {
  readonly #deps: DeliveryDependencies;
  #looking: { subject: string; done: Promise<void> } | undefined;
  #hasLooked = false;
  readonly #failing = new Set<string>();

  constructor(deps: DeliveryDependencies) {
    this.#deps = deps;
  }

  async run(ended: AbortSignal): Promise<void> {
    const { clock, ledger, limits, wake } = this.#deps;
    while (!ended.aborted) {
      for (const { subject } of ledger.deliveries.followed()) {
        // Its record belongs to the job until that has ended.
        if (ended.aborted || ledger.queue.head(subject)) continue;
        this.#looking = { subject, done: this.#attempt(subject, ended, true) };
        await this.#looking.done;
      }
      this.#hasLooked = true;
      wake();
      await sleep(clock, limits.followMs, ended);
    }
  }

  readonly expectsMore = (): boolean => !this.#hasLooked;
  readonly tick = (): number => Infinity;
  claim(): undefined {}
  waiting(): undefined {}
  ring(): void {}

  /** For a job that is about to start: its pull request may have been merged since the last look. */
  async catchUp(subject: string, signal: AbortSignal): Promise<void> {
    if (this.#looking?.subject === subject) await this.#looking.done;
    await this.#attempt(subject, signal, false);
  }

  /** Records and reports the end of a pull request, if it has ended. */
  noteEnd(record: DeliveryRecord, pull: Pull): DeliveryRecord {
    const { emit, ledger } = this.#deps;
    if (pull.state === "open") return record;
    const ended = pull.merged_at ? "merged" : "closed";
    return ledger.transaction(() => {
      const event = pullRequestEvent(record, NEWS_ID, ended);
      emit({ type: "pull_request", event, link: pull.html_url, news: ended });
      return ledger.deliveries.save({ ...record, ended });
    });
  }

  async #attempt(subject: string, signal: AbortSignal, follows: boolean): Promise<void> {
    try {
      await this.#look(subject, signal, follows);
      this.#failing.delete(subject);
    } catch (error) {
      if (signal.aborted) return;
      if (isUserError(error) && error.code?.startsWith("ledger_")) throw error;
      if (!this.#failing.has(subject)) this.#deps.emit({ type: "follow_failed", subject, error });
      this.#failing.add(subject);
    }
  }

  async #look(subject: string, signal: AbortSignal, follows: boolean): Promise<void> {
    const { ledger: { deliveries }, targets, worktrees } = this.#deps;
    let record = deliveries.of(subject);
    const { remote, github } = targets.of(record?.repository ?? "") ?? {};
    if (record?.pull === undefined || !remote || !github) return;
    if (!record.ended) {
      const pull = await github.pull(record.pull, signal);
      record = this.noteEnd(record, pull);
      if (!record.ended && follows) await this.#follow(record, pull, remote, github, signal);
    }
    if (record.ended !== "merged") return;
    await (await worktrees.worktreesOf(subject))?.retire(subject, signal);
    deliveries.save({ ...record, ended: "retired" });
  }

  async #follow(
    record: DeliveryRecord,
    pull: Pull,
    remote: Remote,
    github: GitHub,
    signal: AbortSignal,
  ): Promise<void> {
    const { clock, emit, ledger } = this.#deps;
    const { subject, delivered } = record;
    const commit = pull.head.sha;
    const isOurs = record.pushed.includes(commit);
    const isRecent = clock.now() - (delivered?.at ?? 0) < CHECKS_PATIENCE_MS;
    // GitHub shows a push a while after it has taken it.
    if (isOurs && isRecent && commit !== delivered?.commit) return;

    const canResume = subject.startsWith("work_item:");
    const checks = await github.checks(commit, signal);
    const fails = checks.some(({ result }) => result === "failed");
    const { comments = [], seen = record.follow.seen } = canResume && isOurs
      ? await newComments(record, github, signal)
      : {};
    const { step, follow } = nextStep({
      commit,
      isOurs,
      canResume,
      checks,
      mergeable: pull.mergeable,
      baseChecks: fails ? await github.checks(`heads/${pull.base.ref}`, signal) : [],
      isRecent,
      comments,
    }, { ...record.follow, seen });

    const isRound = step.do !== "nothing" && step.do !== "tell";
    const messages = isRound ? await messagesFor(step, pull, remote, github, signal) : [];
    const link = pull.html_url;
    const event = pullRequestEvent(record, NEWS_ID, step.do);
    ledger.transaction(() => {
      if (follow.checks === "passing" && record.follow.checks !== "passing") {
        emit({ type: "pull_request", event, link, news: "passing" });
      }
      if (step.do === "tell") emit({ type: "pull_request", event, link, news: step.why });
      if (isRound) this.#queue(record, step, messages);
      this.#save(record, step.do === "review" ? afterPerson(follow) : follow);
    });
  }

  #queue(record: DeliveryRecord, round: Round, messages: readonly string[]): void {
    const { clock, ledger, wake } = this.#deps;
    const id = (ledger.fact("lastOwnEvent") ?? 0) - 1;
    const more = { text: say.HEADLINES[round.do], guidance: say.ROUND_GUIDANCE, messages };
    ledger.setFact("lastOwnEvent", id);
    ledger.queue.add(pullRequestEvent(record, id, round.do, more), "work", clock.now());
    wake();
  }

  #save(record: DeliveryRecord, follow: Follow): void {
    if (JSON.stringify(follow) === JSON.stringify(record.follow)) return;
    this.#deps.ledger.deliveries.save({ ...record, follow });
  }
}

/** As many as fit in a round: the rest make the next. `seen` gains those of people who cannot write. */
async function newComments(
  { pull, follow }: DeliveryRecord,
  github: GitHub,
  signal: AbortSignal,
): Promise<{ comments: Comment[]; seen: string[] }> {
  const seen = new Set(follow.seen);
  const unseen = (await github.comments(pull!, signal)).filter(({ key }) => !seen.has(key));
  const writers = new Set<string>();
  for (const author of new Set(unseen.map(({ author }) => author))) {
    if (await github.canWrite(author, signal)) writers.add(author);
  }
  for (const { author, key } of unseen) if (!writers.has(author)) seen.add(key);
  const wanted = unseen.filter(({ key }) => !seen.has(key));
  return { comments: say.fitting(wanted, say.commentMessage), seen: [...seen] };
}

async function messagesFor(
  round: Round,
  { base }: Pull,
  remote: Remote,
  github: GitHub,
  signal: AbortSignal,
): Promise<string[]> {
  switch (round.do) {
    case "review":
      return round.comments.map(say.commentMessage);
    case "conflict":
      await remote.fetch(base.ref, signal);
      return [say.conflictMessage(`${remote.name}/${base.ref}`)];
    case "checks": {
      const messages = await Array.fromAsync(
        round.failed,
        async (check, at) =>
          say.checkMessage(check.name, at < MOST_LOGS ? await github.logOf(check, signal) : ""),
      );
      return say.fitting(messages, String);
    }
  }
}
