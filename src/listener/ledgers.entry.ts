/**
 * The bundle through which other commands reach the ledgers.
 *
 * @module
 */

export { ask, setPaused } from "./control/client.ts";
export { findJob } from "./control/find.ts";
export { ledgerPath } from "./ledger/ledger.ts";
export { anyListenerAlive, lastStart, ledgerDamage, listenerReport } from "./overview.ts";
