/**
 * What people say and do while a job runs on their work item or instruction.
 *
 * A message counts as taken only at the host's receipt. Until then a comment stays in the ledger
 * and a follow-up stays unread, so whatever the job did not take runs after it.
 *
 * @module
 */

import type { JobHandle } from "../../../jobs/job.ts";
import { steeringMessage } from "../../../jobs/message.ts";
import { isFinalRefusal } from "../../../agent/leases/keep.ts";
import { retryDelayMs } from "../../../lib/backoff.ts";
import { Alarm, sleep } from "../../../lib/clock.ts";
import { isApiError } from "../../../papaya/api_error.ts";
import { eventOf, type PapayaEvent, textAt, workItemIdOf } from "../../../papaya/events.ts";
import type { WorkItem } from "../../../papaya/reports_api.ts";
import type { EventDependencies } from "./dependencies.ts";
import { triage } from "./triage.ts";

/** Papaya sends no event for a follow-up, a cancelled instruction or a change of owner. */
const INSTRUCTION_POLL_MS = 15_000;
const ITEM_POLL_MS = 60_000;
const LAST_READ_MS = 600_000;
const QUICK = { timeoutMs: 10_000 };
/** Workspaces name their statuses, and these are the usual words for an item that is over. */
const CLOSED = /^(done|closed|completed|cancell?ed|archived)$/i;
/** Messages sent to the host and not yet taken. A longer backlog follows as these are. */
const MOST_IN_FLIGHT = 20;

export interface FollowUp {
  readonly id: string;
  /** As the model is to read it. */
  readonly message: string;
}

function ifApiError<Value>(value: Value): (error: unknown) => Value | Promise<never> {
  return (error) => isApiError(error) ? value : Promise.reject(error);
}

function isByAgent({ envelope }: PapayaEvent): boolean {
  return textAt(envelope, "actor", "type") === "agent";
}

/**
 * `wasOurs`: the agent owned it before, as it need not when it is only asked something there. The
 * job may close its own item, so being closed counts only if somebody else did it.
 */
export function isWithdrawn(
  { owner_id: owner, status }: WorkItem,
  agentId: string,
  closedByOther: boolean,
  wasOurs = true,
): boolean {
  if (wasOurs && owner !== undefined && owner !== agentId) return true;
  return closedByOther && CLOSED.test(status ?? "");
}

export class Steering {
  readonly #event: PapayaEvent;
  readonly #deps: EventDependencies;
  readonly #alarm: Alarm;
  /** The comments and follow-ups that have been offered to the job. */
  readonly #offered = new Set<number | string>();
  #job: JobHandle | undefined;
  #inFlight = 0;
  #closedByOther = false;
  /** Whether the agent has been seen to own the item. `undefined` until it has been read. */
  #wasOurs: boolean | undefined;

  constructor(event: PapayaEvent, deps: EventDependencies) {
    this.#event = event;
    this.#deps = deps;
    this.#alarm = new Alarm(deps.clock);
    if (event.kind === "work_item.assigned") this.#wasOurs = true;
  }

  get #instructionId(): string | undefined {
    return /^instruction:(.+)/.exec(this.#event.subject!)?.[1];
  }

  get hasFollowUps(): boolean {
    return this.#instructionId !== undefined;
  }

  /** Before a run, for work that has waited. False if Papaya cannot say. */
  async wasWithdrawn(): Promise<boolean> {
    const wasOpen = !CLOSED.test(textAt(this.#event.payload, "work_item", "status") ?? "");
    return await this.#isWithdrawn(wasOpen).catch(ifApiError(false));
  }

  /** Until the job ends. `given` are the follow-ups that its prompt holds. */
  async follow(job: JobHandle, given: readonly FollowUp[]): Promise<void> {
    const ended = new AbortController();
    job.result.then(() => ended.abort());
    this.#job = job;
    for (const { id } of given) this.#offered.add(id);
    if (!this.#instructionId && this.#wasOurs === undefined) this.#alarm.ring();
    await this.offerComments();
    while (true) {
      await this.#alarm.wait(
        this.#instructionId ? INSTRUCTION_POLL_MS : ITEM_POLL_MS,
        ended.signal,
      );
      if (ended.signal.aborted) return;
      // What cannot be read now is read at the next round.
      await this.#poll(job).catch(ifApiError(undefined));
    }
  }

  /** For each event on the subject, work or not. */
  hear(event: PapayaEvent): void {
    if (event.kind !== "work_item.status_changed" || isByAgent(event)) return;
    this.#closedByOther = CLOSED.test(textAt(event.payload, "to") ?? "");
    this.#alarm.ring();
  }

  /** Offers the job the comments that wait behind its event. */
  async offerComments(): Promise<void> {
    const { emit, ledger: { queue }, policy, sessionClaim } = this.#deps;
    // One may be cancelled or dropped while another is judged.
    const stillWaits = (id: number): boolean => queue.entry(id)?.cancelled === 0;
    for (const id of queue.behind(this.#event.subject!)) {
      if (!this.#job?.takesMessages || this.#inFlight >= MOST_IN_FLIGHT) return;
      if (this.#offered.has(id) || !stillWaits(id)) continue;
      this.#offered.add(id);
      const event = queue.event(id);
      if (event.kind !== "work_item.comment" || isByAgent(event) || sessionClaim?.(event)) continue;
      if (!(await triage(event, undefined, policy)).run || !stillWaits(id)) continue;
      this.#offer(steeringMessage(event), () => {
        queue.remove(id);
        emit({ type: "steered", event, into: this.#event });
      });
    }
  }

  /** At the end of a run. An outage is waited out, while `mayWait`, as the result would close it. */
  async lastFollowUps(mayWait: () => boolean, signal: AbortSignal): Promise<FollowUp[]> {
    const { clock } = this.#deps;
    const until = clock.uptime() + LAST_READ_MS;
    for (let failures = 1;; failures++) {
      try {
        return await this.#readFollowUps();
      } catch (error) {
        if (!isApiError(error)) throw error;
        const isPassing = !isFinalRefusal(error) && !isApiError(error, 200, 401, 405);
        if (!isPassing || !mayWait() || signal.aborted || clock.uptime() >= until) return [];
        await sleep(clock, retryDelayMs(error, failures, { random: clock.random }), signal);
      }
    }
  }

  /** The instruction's follow-ups that no run has taken. None if Papaya cannot say. */
  followUps(): Promise<FollowUp[]> {
    return this.#readFollowUps().catch(ifApiError([]));
  }

  async #readFollowUps(): Promise<FollowUp[]> {
    const { ledger: { queue }, policy, reportsApi } = this.#deps;
    const { envelope, id: eventId } = this.#event;
    if (!this.#instructionId) return [];
    const posts = await reportsApi.followUps(this.#instructionId, QUICK);
    const taken = queue.followUpsTaken(eventId);
    const found: FollowUp[] = [];
    for (const { id, body, ...by } of posts) {
      if (taken.includes(id) || !body || by.author_type === "agent") continue;
      // A follow-up that names no author can only be the sender's.
      const actor = {
        type: "user",
        id: by.author_id ?? textAt(envelope, "actor", "id"),
        display_name: by.author_display_name,
      };
      const event = eventOf({
        ...envelope,
        actor,
        payload: { ...this.#event.payload, text: body },
      })!;
      if ((await triage(event, undefined, policy)).run) {
        found.push({ id, message: steeringMessage(event) });
      }
    }
    return found;
  }

  #offer(message: string, onTaken: () => void): void {
    this.#inFlight++;
    this.#job!.send(message).then(async (taken) => {
      this.#inFlight--;
      if (!taken) return;
      onTaken();
      await this.offerComments();
      // A ledger that cannot be written fails the end of the run too, which reports it.
    }).catch(() => {});
  }

  async #isWithdrawn(closedByOther: boolean): Promise<boolean> {
    const { policy: { recipient: { agentId } }, reportsApi } = this.#deps;
    if (this.#instructionId) {
      return await reportsApi.instructionStatus(this.#instructionId, QUICK) === "cancelled";
    }
    const item = await reportsApi.workItem(workItemIdOf(this.#event)!, QUICK);
    this.#wasOurs ||= item?.owner_id === agentId;
    const mustStayOurs = this.#wasOurs && !this.#job?.pulse().reassigned;
    return item !== undefined && isWithdrawn(item, agentId, closedByOther, mustStayOurs);
  }

  async #poll(job: JobHandle): Promise<void> {
    const { emit, ledger: { queue } } = this.#deps;
    const closedByOther = this.#closedByOther;
    if (await this.#isWithdrawn(closedByOther)) return job.stop("withdrawn");
    if (closedByOther) this.#closedByOther = false;
    for (const { id, message } of job.takesMessages ? await this.followUps() : []) {
      if (this.#offered.has(id)) continue;
      this.#offered.add(id);
      this.#offer(message, () => {
        queue.noteFollowUpsTaken(this.#event.id, [id]);
        emit({ type: "steered", event: undefined, into: this.#event });
      });
    }
  }
}
