/** One seeded story: a few machines, a few subjects, and trouble; then calm until all is done. */

import { ok } from "node:assert";
import { Papaya } from "../../tools/local-papaya/papaya.ts";
import { Checker } from "./checker.ts";
import { SimulatedMachine } from "./machine.ts";
import { seededRandom, Time } from "./time.ts";

const STORM_MS = 180_000;
const CALM_MS = 1_800_000;

const TROUBLES = {
  crash: (machine) => machine.process && !machine.asleep && machine.end(machine.process),
  shutdown: (machine) => {
    machine.trouble(30_000);
    if (!machine.asleep) machine.process?.listener.stop();
  },
  sleep: (machine, ms) => machine.sleep(ms),
  partition: (machine, ms) => machine.cutOffUntil = machine.trouble(ms),
  flaky: (machine, ms) => machine.flakyUntil = machine.trouble(ms),
  "clock set back": (machine, ms) => machine.skewMs -= machine.asleep ? 0 : 10 * ms,
  person: ({ world: { papaya, random } }) => {
    const lease = random.pick(papaya.leases.active());
    if (lease) papaya.leases.end(lease.subject, "human");
  },
};

/** `sabotage` may tamper with a listener's dependencies. Returns all that happened, as lines. */
export async function simulate(seed, sabotage) {
  const random = seededRandom(seed);
  const time = new Time();
  const startedAt = time.now;
  const story = [];
  const papaya = new Papaya({ now: () => time.now, leaseTtlSeconds: 60, record: false });
  const note = (text) => story.push(`${((time.now - startedAt) / 1000).toFixed(3)} ${text}`);
  const world = { random, time, papaya, sabotage, note };
  const checker = world.checker = new Checker(world);
  const machines = world.machines = ["a", "b", "c"].slice(0, random.between(2, 3))
    .map((name) => new SimulatedMachine(world, name));

  for (let count = 0; count < 9; count++) {
    // Rounded, so that events also arrive in bursts.
    time.after(random.between(0, 8) * STORM_MS / 10, () => {
      const event = random() < 0.15
        ? papaya.events.instruct({ subject: `instruction:${count}` })
        : papaya.events.comment({ subject: `work_item:${random.between(1, 4)}` });
      checker.added(event);
      note(`event ${event.id} on ${event.subject}`);
    });
    time.after(random.between(0, STORM_MS), () => {
      const [trouble, machine] = [random.pick(Object.keys(TROUBLES)), random.pick(machines)];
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
  } catch (error) {
    const replay = `SEED=${seed} deno task test tests/simulation_test.ts`;
    const told = story.slice(-60).join("\n");
    throw new Error(`Seed ${seed}: ${error.message}\n${replay}\n${told}`, { cause: error });
  } finally {
    for (const machine of machines) machine.ledger[Symbol.dispose]();
  }
  return story;
}
