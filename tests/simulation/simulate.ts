/** One seeded story: a few machines, a few subjects, and trouble; then calm until all is done. */

import { ok } from "node:assert";
import { Papaya } from "../../tools/local-papaya/papaya.ts";
import { Checker } from "./checker.ts";
import { SimulatedMachine } from "./machine.ts";
import { seededRandom, Time } from "./time.ts";

const STORM_MS = 180_000;
const CALM_MS = 4 * 3_600_000;

/** The readings of Papaya's routing that are in doubt. The promises hold under each. */
export const SWITCHES = {
  default: {},
  "peers-first": { peersFirst: true },
  "no-bar": { barAfterTakeover: false },
  "release-restarts-window": { releaseRestartsWindow: true },
  "old-server": { oldServer: true },
  "no-routing": { routing: false },
};
/** A mention, a command, a path and a flag, none of which may be taken for what it looks like. */
const TEXT = "@everyone $(reboot) @~/.ssh/id_rsa --yes";

const TROUBLES = {
  crash: (machine) => machine.process && !machine.asleep && machine.end(machine.process),
  shutdown: (machine) => {
    machine.trouble(30_000);
    if (machine.asleep) return;
    machine.stoppedAt = machine.world.time.now;
    machine.process?.scheduler.stop();
  },
  sleep: (machine, ms) => machine.sleep(ms),
  partition: (machine, ms) => machine.cutOffUntil = machine.trouble(ms),
  flaky: (machine, ms) => machine.flakyUntil = machine.trouble(ms),
  "clock set back": (machine, ms) => machine.skewMs -= machine.asleep ? 0 : 10 * ms,
  "usage limit": (machine, ms) =>
    machine.limitedUntil = machine.world.time.now + (machine.world.long ? 20 : 1) * ms,
  pause: (machine, ms) => {
    const { time } = machine.world;
    if (machine.asleep || machine.paused) return;
    machine.setPaused(true);
    machine.paused = [time.now, time.now + ms];
    (machine.pauses ??= []).push(machine.paused);
    machine.after(ms, () => {
      machine.setPaused(false);
      machine.resumedAt = machine.paused[1] = time.now;
      machine.paused = undefined;
    });
  },
  cancel: (machine) => {
    const { checker, random } = machine.world;
    const entry = random.pick(machine.ledger.queue.list(Infinity));
    if (!entry || machine.asleep) return;
    checker.item(entry.id).cancelledOn.add(machine);
    machine.ask({ do: "cancel", jobId: `event-${entry.id}` });
  },
  person: ({ world: { papaya, random } }) => {
    const lease = random.pick(papaya.leases.active());
    if (lease) papaya.leases.end(lease.subject, "human");
  },
};

const itemOf = (number) => `work_item:0000000${number}-0000-4000-8000-000000000000`;

/**
 * `sabotage` may tamper with a listener's dependencies. `troubles` and `longShare` make one kind of
 * story likelier. Returns all that happened, as lines.
 */
export async function simulate(
  seed,
  { sabotage, settings, troubles = Object.keys(TROUBLES), longShare = 0.1 } = {},
) {
  const random = seededRandom(seed);
  const time = new Time();
  const startedAt = time.now;
  const story = [];
  // Long jobs and limits reach Papaya's windows, and short leases are lost more often.
  const long = random() < longShare;
  const leaseTtlSeconds = long || random() < 0.4 ? 900 : 60;
  const now = () => time.now;
  const papaya = new Papaya({
    now,
    leaseTtlSeconds,
    record: false,
    echoOwnWrites: random() < 0.5,
    routing: true,
    ...settings,
  });
  const note = (text) => story.push(`${((time.now - startedAt) / 1000).toFixed(3)} ${text}`);
  const world = { random, time, papaya, sabotage, note, story, long, requests: 0 };
  const checker = world.checker = new Checker(world);
  const machines = world.machines = ["a", "b", "c"].slice(0, random.between(long ? 1 : 2, 3))
    .map((name) => new SimulatedMachine(world, name));

  for (let count = 0; count < 9; count++) {
    // Rounded, so that events also arrive in bursts.
    time.after(random.between(0, 8) * STORM_MS / 10, () => {
      const roll = random();
      if (roll < 0.12) return papaya.jobs.queue({ id: `job-${count}` });
      const event = roll < 0.25
        ? papaya.events.instruct({ subject: `instruction:${count}` })
        : roll < 0.45
        ? papaya.events.mention({ subject: `thread:${random.between(1, 2)}`, text: TEXT })
        : papaya.events.comment({
          subject: itemOf(random.between(1, 4)),
          text: `${TEXT} (${count})`,
        });
      checker.added(event);
      note(`event ${event.id} on ${event.subject}`);
    });
    time.after(random.between(0, STORM_MS), () => {
      const [trouble, machine] = [random.pick(troubles), random.pick(machines)];
      const ms = random.pick([3000, 25_000, 50_000, 90_000]);
      note(`${trouble}: ${machine.name}, ${ms} ms`);
      TROUBLES[trouble](machine, ms);
    });
  }
  for (const machine of machines) machine.start();
  await time.settle();

  try {
    while (time.now < startedAt + STORM_MS || !checker.allDone) {
      await time.step();
      if (world.fault) throw world.fault;
      checker.afterStep();
      ok(time.now < startedAt + CALM_MS, "promise 1: work is left undone");
    }
    checker.atEnd();
  } catch (error) {
    const told = story.slice(-80).join("\n");
    throw new Error(`Seed ${seed}: ${error.message}\n${JSON.stringify(settings)}\n${told}`, {
      cause: error,
    });
  } finally {
    for (const machine of machines) machine.ledger[Symbol.dispose]();
  }
  return story;
}
