/**
 * The pass-throughs on this machine, each in a folder of its own.
 *
 * A session is live exactly while its process holds the lock there. Unlike a heartbeat, that
 * survives the machine's sleep and ends at once with a crash. The folder of an ended session stays
 * for a while if replies may still come for it.
 *
 * @module
 */

import { basename, join } from "pathe";
import * as z from "zod/mini";
import { isInJob } from "../agent/acting.ts";
import { inHome } from "../home/home.ts";
import { HARNESSES } from "../hosts/registry.ts";
import { type Env, toggle, variable } from "../lib/env.ts";
import { exists, filesIn, ifExists, readText, remove, writeAtomic } from "../lib/files.ts";
import { tryParse } from "../lib/json.ts";
import { isLocked, tryLock } from "../lib/lock.ts";

const entrySchema = z.object({
  id: z.string(),
  pid: z.number(),
  /** From `hostKey()`. */
  host: z.string(),
  harness: z.optional(z.enum(HARNESSES)),
  /** Whether it is the server that the plugin's hooks call. */
  plugin: z.boolean(),
  /** Whether replies and work are brought to it. */
  hub: z.boolean(),
  agentId: z.string(),
  agentRef: z.string(),
  workspaceId: z.string(),
  connectionId: z.string(),
  cwd: z.string(),
  repository: z.string(),
  startedAt: z.number(),
  /** The conversation that it last served. */
  conversation: z.optional(z.string()),
});

export type SessionEntry = z.infer<typeof entrySchema>;

/** How long what an ended session left is kept. */
export const ENDED_KEPT_MS = 30 * 24 * 3_600_000;
const MOST_ENDED = 100;

/** Whether replies and work are brought to sessions at all. */
export function isHubOn(env: Env): boolean {
  return toggle(env, "PAPAYA_HUB") !== false && !isInJob(env);
}

/** Names a host's process. Cursor starts its hooks and its servers from different ones. */
export function hostKey(harness: string | undefined, repository: string, pid: unknown): string {
  return harness === "cursor" ? `cursor ${repository}` : `pid ${pid}`;
}

export class Session {
  readonly folder: string;
  entry: SessionEntry;

  private constructor(folder: string, entry: SessionEntry) {
    this.folder = folder;
    this.entry = entry;
  }

  /** Live ones and ended ones, the newest first. */
  static all(home: string): Session[] {
    return filesIn(folderOf(home)).flatMap((folder) => {
      const text = basename(folder).startsWith(".") ? "" : readText(join(folder, "session.json"));
      const entry = entrySchema.safeParse(tryParse(text ?? "null")).data;
      return entry ? new Session(folder, entry) : [];
    }).sort((a, b) => b.entry.startedAt - a.entry.startedAt);
  }

  static live(home: string): Session[] {
    return Session.all(home).filter((session) => session.isLive());
  }

  /** The session is live until `held` is disposed of. */
  static register(home: string, entry: SessionEntry): { session: Session; held: Disposable } {
    const session = new Session(join(folderOf(home), entry.id), entry);
    const held = tryLock(session.file("lock"))!;
    session.describe({});
    return { session, held };
  }

  static prune(home: string, now: number): void {
    const ended = Session.all(home).filter((session) => !session.isLive());
    // Counted by who would inherit, or a busy repository would cost a quiet one its replies.
    const lines = Map.groupBy(ended, ({ entry }) => `${entry.agentId} ${entry.repository}`);
    for (const line of lines.values()) {
      const recent = line.filter((session) => now - session.usedAt() <= ENDED_KEPT_MS);
      const kept = recent.slice(0, MOST_ENDED);
      for (const session of line) if (!kept.includes(session)) remove(session.folder);
    }
  }

  get id(): string {
    return this.entry.id;
  }

  file(
    name:
      | "session.json"
      | "lock"
      | "interests"
      | "on-call"
      | "used"
      | "inherited"
      | "showing"
      | "waiting",
  ): string {
    return join(this.folder, name);
  }

  isLive(): boolean {
    return isLocked(this.file("lock"));
  }

  /** Only the session's own process may call this. */
  describe(changes: Partial<SessionEntry>): void {
    this.entry = { ...this.entry, ...changes };
    writeAtomic(this.file("session.json"), JSON.stringify(this.entry), { durable: false });
  }

  /** When it went on call, if it is. */
  onCallSince(): number | undefined {
    return Number(readText(this.file("on-call"))) || undefined;
  }

  setOnCall(on: boolean, now: number): void {
    if (!on) return remove(this.file("on-call"));
    if (!this.onCallSince()) writeAtomic(this.file("on-call"), String(now), { durable: false });
    this.mark("used");
  }

  /** Whether events may come for it, and so whether the stream must be followed. */
  expectsEvents(): boolean {
    return exists(this.file("interests")) || exists(this.file("on-call"));
  }

  /** `used`: the inbox may hold something of its own. `inherited`: it has taken over what was left. */
  mark(name: "used" | "inherited"): void {
    Deno.writeTextFileSync(this.file(name), "\n", { mode: 0o600 });
  }

  /** When it last had to do with the inbox, or 0 if it never had. */
  usedAt(): number {
    const changedAt = (path: string): number =>
      ifExists(() => Deno.statSync(path))?.mtime?.getTime() ?? 0;
    return Math.max(changedAt(this.file("used")), changedAt(this.file("interests")));
  }

  /** Whether it serves the conversation that `other` did, after a resume or a restart. */
  continues(other: Session): boolean {
    const { conversation } = this.entry;
    return conversation !== undefined && other.entry.conversation === conversation;
  }

  /** The ended sessions of the same agent and repository that may have left something. */
  predecessors(home: string): Session[] {
    const { agentId, repository } = this.entry;
    return Session.all(home).filter((other) =>
      other.entry.agentId === agentId && other.entry.repository === repository &&
      other.usedAt() && !other.isLive()
    );
  }
}

function folderOf(home: string): string {
  return inHome(home, "sessions", "live");
}

export interface Caller {
  /** The host's id for the conversation. */
  conversation?: string;
  host?: string;
}

/** What a host's variables tell a hook or a shell command about where it runs. */
export function callerIn(env: Env): Caller {
  const pid = variable(env, "CLAUDE_PID");
  return {
    conversation: variable(env, "CODEX_THREAD_ID") ?? variable(env, "CLAUDE_CODE_SESSION_ID"),
    host: pid && hostKey("claude", "", pid),
  };
}

/** The live session that serves `caller`. */
export function sessionOf(home: string, { conversation, host }: Caller): Session | undefined {
  const rank = ({ entry }: Session): number =>
    (conversation && entry.conversation === conversation ? 4 : 0) + (entry.host === host ? 2 : 0);
  return Session.all(home).filter((session) => rank(session) && session.isLive())
    .sort((a, b) => Number(b.entry.plugin) - Number(a.entry.plugin) || rank(b) - rank(a))[0];
}
