/** The listener's promises, checked against what the server and the jobs really did. */

import { ok } from "node:assert";

/** A woken machine needs a moment to notice, and the grace to stop its jobs. */
const WAKE_MS = 7000;
/** Longer than any back-off or request, so that a healthy machine has had its chance. */
const SETTLE_MS = 70_000;

const eventOf = (sessionId) => Number(/-e(\d+)-l-/.exec(sessionId)[1]);

export class Checker {
  /** Every piece of work, with what has become of it. */
  work = [];
  /** Sessions whose lease a person ended. */
  #robbed = new Set();
  #freeSince = new Map();
  #changesSeen = 0;
  #busyAt = new Map();

  constructor(world) {
    this.world = world;
  }

  added({ id, subject, kind }) {
    const lane = kind === "machine.instruction" ? "instruction" : "work";
    this.work.push({ id, subject, lane, at: this.world.time.now });
  }

  #item(id) {
    return this.work.find((item) => item.id === id);
  }

  #isOver(item, machine) {
    return item.finished || item.taken || machine.settled.has(item.id) ||
      machine.gaveUp.has(item.id);
  }

  starting({ event, sessionId, machine }) {
    this.#readLeaseChanges();
    const item = this.#item(event.id);
    ok(!machine.settled.has(event.id), `promise 3: event ${event.id} runs twice on one machine`);
    ok(!item.announced, `promise 3: event ${event.id} runs after a peer finished it`);
    ok(
      !item.taken || this.#robbed.has(sessionId),
      `promise 3: event ${event.id} runs after a person took it away`,
    );
  }

  finished({ event, machine }, { declined }) {
    machine.settled.add(event.id);
    if (declined === undefined) this.#item(event.id).finished = true;
  }

  #readLeaseChanges() {
    const { history } = this.world.papaya.leases;
    for (const { change, subject, sessionId, at } of history.slice(this.#changesSeen)) {
      this.#freeSince.set(subject, ["acquired", "renewed"].includes(change) ? Infinity : at);
      if (change === "human") {
        this.#robbed.add(sessionId);
        for (const item of this.work) {
          if (item.subject === subject) item.taken = true;
        }
      } else if (change === "holder") {
        const item = this.#item(eventOf(sessionId));
        ok(item.finished || item.taken, `promise 1: peers were told that ${item.id} is finished`);
        item.announced = true;
      }
    }
    this.#changesSeen = history.length;
  }

  afterStep() {
    const { machines, papaya, time } = this.world;
    papaya.leases.expireDue();
    this.#readLeaseChanges();
    for (const machine of machines) {
      this.#checkNothingLost(machine);
      this.#checkNothingHeldUp(machine);
      if (time.now < machine.asleepUntil + WAKE_MS) continue;
      // A subject has one lease, so jobs that each hold theirs share no subject.
      for (const { event, sessionId } of machine.jobs) {
        ok(
          this.#robbed.has(sessionId) || papaya.leases.on(event.subject)?.sessionId === sessionId,
          `promise 2: event ${event.id} runs on ${machine.name} without its lease`,
        );
      }
    }
    ok(time.timers.size < 200, "promise 4: timers pile up");
  }

  #checkNothingLost(machine) {
    const passed = Math.max(machine.cursorFile ?? 0, machine.connection.acked ?? 0);
    const open = this.work.filter((item) => !this.#isOver(item, machine));
    for (const { id } of open) {
      ok(id > passed || machine.outbid.has(id), `promise 1: ${machine.name}'s cursor passed ${id}`);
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
    for (const lane of ["work", "instruction"]) {
      const key = `${machine.name} ${lane}`;
      const running = [...machine.jobs].filter((job) => job.lane === lane).length;
      if (!machine.process || running >= machine.slots[lane]) this.#busyAt.set(key, now);
      const idleSince = Math.max(machine.troubledUntil, this.#busyAt.get(key) ?? 0);
      if (now - idleSince < SETTLE_MS) continue;
      const late = this.work.find((item) =>
        item.lane === lane && !this.#isOver(item, machine) &&
        now - Math.max(item.at, this.#freeSince.get(item.subject) ?? 0) > SETTLE_MS
      );
      ok(!late, `promise 4: event ${late?.id} waits while ${machine.name} has a free slot`);
    }
  }

  /** Whether all work is done, and every machine has said so. */
  get allDone() {
    const { machines, papaya } = this.world;
    return machines.every((machine) =>
      machine.connection.acked === papaya.events.head && machine.jobs.size === 0 &&
      this.work.every((item) => this.#isOver(item, machine))
    );
  }
}
