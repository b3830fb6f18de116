/**
 * Deleting what ended and killed sessions left, once nothing can need it.
 *
 * @module
 */

import { inHome } from "../home/home.ts";
import {
  changedAt,
  exists,
  filesIn,
  ifExists,
  makePrivateDirectory,
  remove,
} from "../lib/files.ts";
import { isLocked } from "../lib/lock.ts";
import { basename, join } from "../lib/paths.ts";
import { archiveFolder, archivePrefix, ENDED_KEPT_MS, recentFolder, Session } from "./registry.ts";

/** Every hook and event reads the recent sessions, so the rest are archived. */
const MOST_RECENT = 20;
/** For each agent and repository, or a busy repository would cost a quiet one its replies. */
const MOST_ARCHIVED = 80;
const CONVERSATIONS = { keptMs: 7 * 24 * 3_600_000, most: 200 };
/** Time enough for a session that is starting to describe itself. */
const STARTING_MS = 60_000;

export function pruneSessions(home: string, now: number): void {
  archiveEnded(home, now);
  pruneArchive(home, now);
  pruneConversations(home, now);
}

function archiveEnded(home: string, now: number): void {
  for (const folder of filesIn(recentFolder(home))) {
    const undescribed = !exists(join(folder, "session.json")) && !isLocked(join(folder, "lock"));
    if (undescribed && now - changedAt(folder) > STARTING_MS) remove(folder);
  }
  const ended = Session.recent(home).filter((session) => !session.isRunning())
    .map((session) => ({ session, usedAt: session.usedAt() })).sort((a, b) => b.usedAt - a.usedAt);
  for (const [rank, { session, usedAt }] of ended.entries()) {
    if (now - usedAt > ENDED_KEPT_MS) remove(session.folder);
    else if (rank >= MOST_RECENT) {
      makePrivateDirectory(archiveFolder(home));
      const name = `${archivePrefix(session.entry)}${usedAt}.${session.id}`;
      ifExists(() => Deno.renameSync(session.folder, join(archiveFolder(home), name)));
    }
  }
}

/** By their names alone, which begin with who would inherit and when they were last used. */
function pruneArchive(home: string, now: number): void {
  const newestFirst = filesIn(archiveFolder(home)).sort().reverse();
  for (const line of Map.groupBy(newestFirst, (path) => basename(path).split(".")[0]).values()) {
    for (const [rank, path] of line.entries()) {
      const usedAt = Number(basename(path).split(".")[1]);
      if (rank >= MOST_ARCHIVED || now - usedAt > ENDED_KEPT_MS) remove(path);
    }
  }
}

/** A conversation that never ended properly leaves its state, its locks and its stamp. */
function pruneConversations(home: string, now: number): void {
  const files = [
    ...filesIn(inHome(home, "sessions", "conversations")).flatMap(filesIn),
    ...filesIn(home).filter((path) => /^renew-.*\.stamp$/.test(basename(path))),
  ];
  const nameOf = (path: string): string =>
    basename(path).replace(/^renew-(?=.*\.stamp$)|^\./, "").split(".")[0]!;
  Array.from(Map.groupBy(files, nameOf).values())
    .map((paths) => ({ paths, at: Math.max(...paths.map(changedAt)) }))
    .sort((a, b) => b.at - a.at)
    .filter(({ at }, rank) => rank >= CONVERSATIONS.most || now - at > CONVERSATIONS.keptMs)
    .forEach(({ paths }) => paths.forEach(remove));
}
