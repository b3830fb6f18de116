/**
 * `--match` and `--exclude`. Loaded only when one is given.
 *
 * @module
 */

import { createContext, Script } from "node:vm";
import { sleep, systemClock } from "../../lib/clock.ts";
import { pythonDumps } from "../../lib/python_json.ts";
import type { PapayaEvent } from "../../papaya/events.ts";
import { pythonPattern } from "./python_pattern.ts";

/** A pattern that backtracks for longer than this on one event is cut off. */
const TIME_LIMIT_MS = 1000;
/** After a search this slow, other work gets a turn: leases must still be renewed. */
const SLOW_MS = 10;

export function canonicalString(event: Pick<PapayaEvent, "kind" | "subject" | "payload">): string {
  return `${event.kind} ${event.subject ?? ""} ${pythonDumps(event.payload, { ascii: true })}`;
}

/** Compiles the patterns now. The result gives the reason for refusing an event, if any. */
export function eventFilter(
  patterns: { match: readonly string[]; exclude: readonly string[] },
): (event: PapayaEvent) => Promise<string | undefined> {
  const [match, exclude] = [patterns.match, patterns.exclude].map((all) => all.map(pythonPattern));
  // Only a script can be interrupted in the middle of a search.
  const script = new Script(
    "match.every((p) => p.test(text)) && !exclude.some((p) => p.test(text))",
  );
  const context = createContext({ match, exclude, text: "" });

  return async (event) => {
    const startedAt = systemClock.now();
    try {
      context.text = canonicalString(event);
      const passes = script.runInContext(context, { timeout: TIME_LIMIT_MS });
      return passes ? undefined : "not mine (--match/--exclude)";
    } catch {
      return "not mine (--match/--exclude took too long on it, so simplify the pattern)";
    } finally {
      if (systemClock.now() - startedAt > SLOW_MS) await sleep(systemClock, 1);
    }
  };
}
