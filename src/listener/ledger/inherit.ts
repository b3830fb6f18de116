/**
 * Takes over what an earlier connection, or an earlier release, left unfinished in the home.
 *
 * @module
 */

import { inHome } from "../../home/home.ts";
import { forgetPredecessors, predecessorsOf } from "../../home/predecessors.ts";
import { exists, filesIn, readText, remove, renameFile } from "../../lib/files.ts";
import { isRecord, tryParse } from "../../lib/json.ts";
import { basename } from "../../lib/paths.ts";
import { fileSafe } from "../../lib/text.ts";
import { type Ledger, ledgerPath, listenerLockPath, openLedger } from "./ledger.ts";

/**
 * Opens a connection's ledger. A new connection gets that of the one it replaced, with its waiting
 * events and unsent reports. `lock` is given the old ledger's path, and fails if it is in use.
 */
export async function inheritLedger(
  { home, id }: { home: string; id: string },
  lock: (ledger: string) => Promise<Disposable>,
  onSetAside: (path: string) => void,
): Promise<Ledger> {
  const path = ledgerPath(home, id);
  const earlierIds = predecessorsOf(home, id);
  const earlier = earlierIds.map((each) => ledgerPath(home, each)).find(exists);
  if (earlier && !exists(path)) {
    using _lock = await lock(earlier);
    // Closing it folds its log into the one file, which can then move in one step.
    openLedger(earlier, onSetAside)[Symbol.dispose]();
    renameFile(earlier, path);
    remove(listenerLockPath(earlier));
  }

  using opened = new DisposableStack();
  const ledger = opened.use(openLedger(path, onSetAside));
  for (const each of [...earlierIds, id]) {
    takeResultFiles(inHome(home, "job-results", fileSafe(each)), ledger);
  }
  forgetPredecessors(home, id);
  opened.move();
  return ledger;
}

/** Format 1 kept each unposted result of a dispatched job in a file. Papaya drops a repeat. */
function takeResultFiles(folder: string, ledger: Ledger): void {
  const files = filesIn(folder).filter((path) => path.endsWith(".json"));
  for (const file of files) {
    const [jobId, completion] = [basename(file, ".json"), tryParse(readText(file) ?? "")];
    if (!isRecord(completion)) continue;
    const post = JSON.stringify({ type: "completion", jobId, completion });
    ledger.run("INSERT INTO outbox (queue, post) VALUES (?, ?)", `job=${jobId}`, post);
  }
  if (files.length) ledger.flush();
  remove(folder);
}
