/** The listener's first four promises, checked against what the server and the jobs really did. */

import { ok } from "node:assert";
import { MAX_AGE_MS, STALL_MS } from "./machine.ts";
import { checkExpiry, checkKept } from "./kept.ts";
import { allPosted, checkTold } from "./told.ts";

/** A woken machine needs a moment to notice, and the grace to stop its jobs. */
const WAKE_MS = 7000;
/** Longer than any back-off or request, so that a healthy machine has had its chance. */
export const SETTLE_MS = 70_000;

const eventOf = (sessionId) => Number(/-e(\d+)-l-/.exec(sessionId)?.[1]);

export class Checker {
  /** Every event that is work, with what has become of it. */
  work = [];
  /** Leases that ended under a running job through no fault of its listener. */
  #robbed = new Set();
  #freeSince = new Map();
  #changesSeen = 0;
  #activity = 0;
  #checkedAt = 0;
  #busyAt = new Map();
  #dispatched = new Map();
  sightingsSeen = 0;
  /** The subjects that Papaya has given to its hosted agent. */
  hostedSubjects = new Set();

  constructor(world) {
    this.world = world;
  }

  added({ id, subject, payload }) {
    this.work.push({
      id,
      subject,
      payload: structuredClone(payload),
      at: this.world.time.now,
      /** The machines that will not run it again. */
      over: new Set(),
      /** The machines whose bid for it lost a race. */
      outbid: new Set(),
      /** The machines that a person has asked to cancel it. */
      cancelledOn: new Set(),
      notBefore: new Map(),
      endings: [],
    });
  }

  item(id) {
    return this.work.find((item) => item.id === id);
  }

  isOver(item, machine) {
    return item.finished || item.taken || item.calledOff || item.over.has(machine) ||
      item.cancelledOn.has(machine) ||
      (item.keeper && item.keeper !== machine);
  }

  heard(machine, news) {
    const { now } = this.world.time;
    if (news.type === "breaker_opened") {
      [machine.brokeAt, machine.pausedUntil] = [now, now + news.ms];
      (machine.pauses ??= []).push([now, now + news.ms]);
    }
    const item = this.item((news.event ?? news.job?.input.event)?.id);
    if (!item) return;
    if (news.type === "outbid") item.outbid.add(machine);
    if (news.fate?.next === "retry") item.notBefore.set(machine, now + news.fate.delayMs);
    if (news.result?.cause.reason === "cancelled") item.endings.push({ kind: "cancel" });
    if (news.fate?.gaveUp) this.#finished(item, machine, "final_fault");
    if (news.type === "skipped" && news.reason.startsWith("stale")) this.#checkStale(item, machine);
    if (["skipped", "reassigned"].includes(news.type) || news.handedBack) item.over.add(machine);
  }

  #checkStale(item, { connection }) {
    const { papaya, time } = this.world;
    let [ownMs, since] = [0, undefined];
    for (const { change, subject, at, connection: by } of papaya.leases.history) {
      if (subject !== item.subject || by !== connection || change === "renewed") continue;
      if (change === "acquired") since = at;
      // After a crash or an expiry, the listener cannot know how long it had the subject.
      else if (change === "holder") ownMs += Math.max(0, at - Math.max(since, item.at));
    }
    const troubled = this.world.machines.some(({ troubledUntil }) => troubledUntil > item.at);
    const ageMs = time.now - item.at - (troubled ? 0 : ownMs);
    ok(ageMs > MAX_AGE_MS - 15_000, `promise 1: event ${item.id} is dropped as stale too soon`);
    item.stale = true;
  }

  /** The host has given a running job a message. */
  received({ event, machine }, text) {
    const item = this.work.find(({ payload }) => text.endsWith(`> ${payload.text}`));
    ok(item?.subject === event.subject, `promise 5: event ${event.id} was told "${text}"`);
    ok(!item.ranToEnd?.has(machine), `promise 3: event ${item.id} steers twice on one machine`);
    (item.ranToEnd ??= new Set()).add(machine);
    item.over.add(machine);
    item.steered = true;
  }

  starting({ spec, event, sessionId, machine }) {
    // A bid that was on its way at the pause may still start its job.
    const pausedMs = this.world.time.now -
      Math.max(machine.paused?.[0] ?? Infinity, machine.troubledUntil);
    ok(pausedMs < 5000, `control: ${spec.jobId} starts on ${machine.name}, which is paused`);
    if (!event) {
      const last = this.#dispatched.get(spec.jobId);
      ok(!last || last === "passing_fault", `promise 3: dispatched job ${spec.jobId} runs twice`);
      ok(
        !(machine.pausedUntil > this.world.time.now + 1 &&
          machine.brokeAt < this.world.time.now - 20_000),
        "promise 1: a paused listener spends a dispatched job",
      );
      return void this.#dispatched.set(spec.jobId, "running");
    }
    this.#readLeaseChanges();
    const item = this.item(event.id);
    ok(!item.ranToEnd?.has(machine), `promise 3: event ${event.id} runs twice on one machine`);
    ok(!item.cancelledOn.has(machine), `control: event ${event.id} runs after its cancel`);
    ok(!item.announced, `promise 3: event ${event.id} runs after a peer finished it`);
    ok(
      !item.taken || this.#robbed.has(sessionId),
      `promise 3: event ${event.id} runs after a person took it away`,
    );
    ok(event.payload.text === item.payload.text, `promise 5: the text of ${event.id} was changed`);
  }

  ended({ spec, event, machine }, { cause }) {
    if (!event) return void this.#dispatched.set(spec.jobId, cause.kind);
    const item = this.item(event.id);
    const kind = cause.reason === "stalled" ? "final_fault" : cause.kind;
    if (["done", "question", "final_fault"].includes(kind)) this.#finished(item, machine, kind);
    if (kind !== "not_ours") return;
    (item.ranToEnd ??= new Set()).add(machine);
    item.over.add(machine);
    item.declined = true;
  }

  #finished(item, machine, kind) {
    (item.ranToEnd ??= new Set()).add(machine);
    item.finished = true;
    item.endings.push({ kind, machine, at: this.world.time.now });
  }

  #readLeaseChanges() {
    const { papaya: { leases: { history } }, machines } = this.world;
    for (const { change, subject, sessionId, connection, at } of history.slice(this.#changesSeen)) {
      this.#freeSince.set(subject, ["acquired", "renewed"].includes(change) ? Infinity : at);
      const [item, machine] = [
        this.item(eventOf(sessionId)),
        machines.find((each) => each.connection === connection),
      ];
      if (change === "expired" && machine) checkExpiry({ subject, at }, machine, this);
      if (change === "human") {
        this.#robbed.add(sessionId);
        for (const item of this.work) if (item.subject === subject) item.taken = true;
      }
      if (change !== "holder" || !item) continue;
      if (item.finished) item.announced = true;
      else if (item.calledOff || item.cancelledOn.has(machine)) item.calledOff = true;
      else if (!item.taken && !item.keeper) {
        // An orderly stop. Its request may arrive after the next listener has started.
        const stopping = machine.stoppedAt > at - SETTLE_MS ||
          machine.process?.scheduler.draining.aborted;
        const kept = !subject.startsWith("thread:") && machine.ledger.queue.entry(item.id);
        ok(stopping && kept, `promise 1: peers were told that ${item.id} is finished`);
        item.keeper = machine;
      }
      if (item.keeper === machine && !machine.process?.scheduler.draining.aborted) {
        this.#robbed.add(sessionId);
      }
    }
    this.#changesSeen = history.length;
  }

  afterStep() {
    const { machines, papaya, time } = this.world;
    papaya.catchUp();
    this.#readLeaseChanges();
    checkKept(this);
    // Most steps are a timer that found nothing to do.
    const busy = this.world.story.length + this.world.requests !== this.#activity;
    const due = time.now - this.#checkedAt >= 4000;
    this.#activity = this.world.story.length + this.world.requests;
    if (due) this.#checkedAt = time.now;
    for (const machine of machines) {
      if (busy) this.#checkNothingLost(machine);
      if (busy || due) this.#checkNothingHeldUp(machine);
      if (time.now < machine.asleepUntil + WAKE_MS) continue;
      for (const { event, sessionId, stalls, startedAt } of machine.jobs) {
        const quietMs = time.now - Math.max(startedAt, machine.asleepUntil);
        ok(!stalls || quietMs < STALL_MS + 20_000, "promise 4: a stalled job keeps its slot");
        // A subject has one lease, so jobs that each hold theirs share no subject.
        ok(
          !event || this.#robbed.has(sessionId) ||
            papaya.leases.on(event.subject)?.sessionId === sessionId,
          `promise 2: event ${event?.id} runs on ${machine.name} without its lease`,
        );
      }
    }
    ok(time.timers.size < 200, "promise 4: timers pile up");
  }

  #checkNothingLost(machine) {
    const passed = Math.max(machine.cursorFile ?? 0, machine.connection.acked ?? 0);
    const open = this.work.filter((item) => !this.isOver(item, machine));
    for (const { id, outbid } of open) {
      ok(id > passed || outbid.has(machine), `promise 1: ${machine.name}'s cursor passed ${id}`);
    }
    // The ledger is read only when it has changed.
    const { changes } = machine.ledger.get("SELECT total_changes() AS changes");
    if (changes === machine.changesChecked) return;
    machine.changesChecked = changes;
    const position = machine.ledger.fact("position") ?? 0;
    const kept = machine.ledger.all("SELECT id FROM events").map(({ id }) => id);
    for (const { id } of open) {
      ok(id > position || kept.includes(id), `promise 1: ${machine.name} forgot event ${id}`);
    }
  }

  #checkNothingHeldUp(machine) {
    const { now } = this.world.time;
    for (const lane of ["work", "instruction", "message"]) {
      const key = `${machine.name} ${lane}`;
      const running = [...machine.jobs].filter(({ spec }) => machine.laneOf(spec.subject) === lane);
      if (!machine.process || machine.paused || running.length >= machine.slots[lane]) {
        this.#busyAt.set(key, now);
      }
      const idleSince = Math.max(
        machine.troubledUntil,
        machine.pausedUntil ?? 0,
        machine.resumedAt ?? 0,
        this.#busyAt.get(key) ?? 0,
      );
      if (now - idleSince < SETTLE_MS) continue;
      const open = this.work.filter((item) => !this.isOver(item, machine));
      const late = open.find((item) =>
        machine.laneOf(item.subject) === lane &&
        now - Math.max(
                item.at,
                this.#freeSince.get(item.subject) ?? 0,
                ...open.filter(({ subject }) => subject === item.subject).map((each) =>
                  each.notBefore.get(machine) ?? 0
                ),
              ) > SETTLE_MS
      );
      ok(!late, `promise 4: event ${late?.id} waits while ${machine.name} has a free slot`);
    }
  }

  /** Whether all work is done, and every machine has said so. */
  get allDone() {
    const { machines, papaya } = this.world;
    return papaya.leases.active().length === 0 &&
      papaya.jobs.all.every(({ status }) => status !== "queued") &&
      machines.every((machine) =>
        machine.process && machine.connection.acked === papaya.events.head &&
        machine.jobs.size === 0 && this.work.every((item) => this.isOver(item, machine))
      ) && allPosted(this.world);
  }

  /** A machine that was refused an event relies on somebody else having it. */
  atEnd() {
    for (
      const { id, finished, taken, subject, declined, stale, steered, cancelledOn } of this.work
    ) {
      const hosted = this.hostedSubjects.has(subject);
      const ended = finished || steered || cancelledOn.size > 0;
      ok(ended || taken || hosted || declined || stale, `promise 1: nobody has event ${id}`);
    }
    checkTold(this.world, this.work, this.#dispatched);
  }
}
