/** One listener and its Papaya on simulated time, for tests that tell their own story. */

import { Papaya } from "../../tools/local-papaya/papaya.ts";
import { SimulatedMachine } from "./machine.ts";
import { seededRandom, Time } from "./time.ts";

export const DONE = { cause: { kind: "done" }, exitCode: 0 };
export const FAILED = { cause: { kind: "passing_fault", fault: "failed_at_once" }, exitCode: 1 };
export const LIMITED = { cause: { kind: "passing_fault", fault: "usage_limit" }, exitCode: 1 };

/** One machine whose jobs end with `outcome(event, signal)`, which may be a promise. */
export function oneMachine(
  outcome = () => DONE,
  { limits, settings, takesMessages = false, ...extra } = {},
) {
  const time = new Time();
  const papaya = new Papaya({ now: () => time.now, routing: false, ...settings });
  const startedAt = time.now;
  const starts = [];
  /** What its jobs have been told, in a prompt or after it. */
  const messages = [];
  const sabotage = (deps) => {
    Object.assign(deps, extra);
    deps.policy.maxAgeMs = 720_000;
    const pollMs = papaya.settings.routing ? 20_000 : 600_000;
    Object.assign(deps.limits, { pollMs, stallAfterMs: 0, stallGraceMs: 0 }, limits);
    deps.runJob = ({ input: { event, messages: unread = [] }, onProcess }) => {
      messages.push(...unread);
      const stop = new AbortController();
      onProcess?.(1);
      starts.push({ id: event?.id, seconds: Math.round((time.now - startedAt) / 1000) });
      return {
        result: Promise.resolve(outcome(event, stop.signal)),
        stop: (reason) => stop.abort(reason),
        takesMessages,
        send: (text) => Promise.resolve(messages.push(text) > 0),
        pulse: () => ({ beat: 0 }),
      };
    };
  };
  const world = { time, papaya, sabotage, random: seededRandom(1), note: () => {} };
  const machine = new SimulatedMachine(world, "a");
  Object.assign(machine.slots, { work: 1, message: 0 });
  return {
    papaya,
    machine,
    starts,
    messages,
    time,
    async pass(seconds) {
      if (!machine.away.length) machine.start();
      await time.settle();
      let over = false;
      time.after(seconds * 1000, () => over = true);
      while (!over) await time.step();
      const { fault } = world;
      world.fault = undefined;
      if (fault) throw fault;
    },
    [Symbol.dispose]: () => machine.ledger[Symbol.dispose](),
  };
}

export const HOUR = 3600;

export const untilStopped = (_event, signal) =>
  new Promise((resolve) =>
    signal.onabort = () =>
      resolve({ cause: { kind: "stopped", reason: signal.reason }, exitCode: 143 })
  );
export const outcomesOf = ({ machine }) =>
  machine.ledger.history.recent().map(({ outcome }) => outcome);
export const changesOf = ({ papaya }) => papaya.leases.history.map(({ change }) => change);

export const ROUTED = { settings: { routing: true } };
export const takeovers = ({ papaya }) =>
  papaya.seen.all.filter(({ by }) => !by).map(({ what, subject }) => `${what} ${subject}`);
export const leased = ({ papaya }) => papaya.leases.active().map(({ subject }) => subject);
