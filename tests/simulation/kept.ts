/** Promise 6: Papaya takes no work item or instruction back unless we gave it up or were away. */

import { ok } from "node:assert";

const ON_CALL_MS = 90_000;
const WINDOW_MS = 720_000;
/** What a listener may need to find its feet after trouble: back-offs, and a request that hangs. */
const RECOVERY_MS = 70_000;

/** How much of the time between `from` and `to` lies in one of the spans, or in recovering from it. */
function overlapMs(spans = [], from, to) {
  let [total, reached] = [0, from];
  for (const [start, end] of spans.toSorted(([a], [b]) => a - b)) {
    const until = Math.min(to, end + RECOVERY_MS);
    total += Math.max(0, until - Math.max(reached, start));
    reached = Math.max(reached, until);
  }
  return total;
}

function excuseFor({ what, subject, text, at }, { world, work, hostedSubjects }) {
  const { machines, papaya: { leases } } = world;
  const awayMs = (machine, ms) => overlapMs(machine.away, at - ms, at);
  const offCall = (machine) =>
    overlapMs([...machine.away, ...machine.pauses ?? []], at - ON_CALL_MS, at) >=
      ON_CALL_MS - 20_000;
  const holder = machines.find(({ connection }) => connection === leases.holds.get(subject));
  if (what === "cover") return offCall(holder);
  if (/on call/.test(text)) return machines.every(offCall);

  const last = leases.history.findLast((each) => each.subject === subject);
  const items = work.filter((item) => item.subject === subject);
  if (hostedSubjects.has(subject) || items.some((item) => item.declined || item.taken)) return true;
  if (last?.change === "declined") return false;
  // The window closed. Each machine that could have reserved it had no room, or could not work.
  const came = Math.min(...items.filter((item) => !item.finished).map((item) => item.at));
  return (holder ? [holder] : machines).every((machine) => {
    const lane = machine.laneOf(subject);
    const held = machine.ledger.queue.held().filter((entry) => entry.lane === lane).length;
    return held >= 3 * machine.slots[lane] ||
      awayMs(machine, WINDOW_MS / 3) >= WINDOW_MS / 3 - 20_000 ||
      machine.pauses?.some(([from]) => from < came + RECOVERY_MS);
  });
}

export function checkExpiry({ subject, at }, machine, checker) {
  const ttlMs = checker.world.papaya.settings.leaseTtlSeconds * 1000;
  // A lease is renewed at a third of its time.
  const wasAway = overlapMs(machine.away, at - ttlMs, at) >= ttlMs * 2 / 3 - 20_000;
  ok(wasAway, `promise 6: ${machine.name} let its lease on ${subject} expire`);
  // Papaya may now refuse its events to the one machine that still has them.
  if (checker.world.papaya.settings.routing) checker.hostedSubjects.add(subject);
}

export function checkKept(checker) {
  const { seen } = checker.world.papaya;
  if (checker.sightingsSeen === seen.all.length) return;
  for (const sighting of seen.all.slice(checker.sightingsSeen)) {
    const { what, subject, text } = sighting;
    if (!["takeover", "cover", "not_picked_up"].includes(what)) continue;
    checker.world.note(`${what} of ${subject}: ${text}`);
    if (!subject.startsWith("thread:")) {
      ok(excuseFor(sighting, checker), `promise 6: Papaya took ${subject} back. ${text}`);
    }
    checker.hostedSubjects.add(subject);
  }
  checker.sightingsSeen = seen.all.length;
}
