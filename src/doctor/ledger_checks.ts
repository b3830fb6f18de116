/**
 * Looks for damage in a connection's ledger.
 *
 * @module
 */

import type { Connection } from "../agent/connection.ts";
import type { Clock } from "../lib/clock.ts";
import { type Check, warn } from "./check.ts";

/** How long an event that was set aside is worth mentioning. */
const RECENT_MS = 7 * 86_400_000;

export async function ledgerChecks({ home, id }: Connection, clock: Clock): Promise<Check[]> {
  const { ledgerDamage } = await import("../listener/ledgers.entry.ts");
  const { waiting, setAside } = ledgerDamage(home, id);
  return [
    ...waiting.map(({ id, subject }) =>
      warn(
        "ledger",
        `The stored copy of event ${id}, on ${subject}, is damaged.`,
        "Run papaya-agent listen, which reads it from Papaya again.",
      )
    ),
    ...setAside.filter(({ at }) => clock.now() - at < RECENT_MS).map(({ id, subject }) =>
      warn(
        "ledger",
        `Event ${id}, on ${subject}, was damaged and set aside without being run.`,
        "If it is still wanted, assign it or ask again in Papaya.",
      )
    ),
  ];
}
