/**
 * The pass-throughs on this machine, each in a folder of its own.
 *
 * A session runs exactly while its process holds the lock there. Unlike a heartbeat, that
 * survives the machine's sleep and ends at once with a crash. The folder of an ended session stays
 * for a while if replies may still come for it.
 *
 * @module
 */

import * as z from "zod/mini";
import { isInJob } from "../agent/in_job.ts";
import { inHome } from "../home/home.ts";
import { HARNESSES } from "../hosts/registry.ts";
import { type Env, toggle, variable } from "../lib/env.ts";
import { usageError } from "../lib/errors.ts";
import { changedAt, exists, filesIn, readText, remove, writeAtomic } from "../lib/files.ts";
import { tryParse } from "../lib/json.ts";
import { isLocked, tryLock } from "../lib/lock.ts";
import { basename, join } from "../lib/paths.ts";
import { processExists } from "../lib/platform.ts";
import { onDemand } from "../lib/schema.ts";
import { fileSafe } from "../lib/text.ts";
import { announceSessionChange } from "./changes.ts";

const entrySchema = onDemand(() =>
  z.object({
    id: z.string(),
    /** From `PAPAYA_HUB_SESSION`. */
    name: z.optional(z.string()),
    pid: z.number(),
    /** From `terminalsOf()`. If there are any, the session is over when they all are. */
    terminals: z.optional(z.array(z.number())),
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
  })
);

export type SessionEntry = z.infer<ReturnType<typeof entrySchema>>;

/** How long what an ended session left is kept. */
export const ENDED_KEPT_MS = 30 * 24 * 3_600_000;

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
  readonly home: string;
  entry: SessionEntry;

  private constructor(home: string, folder: string, entry: SessionEntry) {
    this.home = home;
    this.folder = folder;
    this.entry = entry;
  }

  /** It is not yet on disk. */
  static create(home: string, entry: SessionEntry): Session {
    return new Session(home, join(recentFolder(home), entry.id), entry);
  }

  /** Live ones and those that ended last, the newest first. */
  static recent(home: string): Session[] {
    return Session.#read(home, filesIn(recentFolder(home)));
  }

  /** The other ended ones whose folder's name has `prefix`, the newest first. */
  static archived(home: string, prefix = ""): Session[] {
    return Session.#read(
      home,
      filesIn(archiveFolder(home)).filter((path) => basename(path).startsWith(prefix)),
    );
  }

  /** Changes whenever a session is archived. */
  static archiveVersion(home: string): number {
    return changedAt(archiveFolder(home));
  }

  static live(home: string): Session[] {
    return Session.recent(home).filter((session) => session.isLive());
  }

  static #read(home: string, folders: readonly string[]): Session[] {
    return folders.flatMap((folder) => {
      const text = basename(folder).startsWith(".") ? "" : readText(join(folder, "session.json"));
      const entry = entrySchema().safeParse(tryParse(text ?? "null")).data;
      return entry ? new Session(home, folder, entry) : [];
    }).sort((a, b) => b.entry.startedAt - a.entry.startedAt);
  }

  /** The session runs until the result is disposed of. */
  register(): Disposable {
    using held = new DisposableStack();
    held.use(tryLock(this.file("lock")));
    this.describe({});
    return held.move();
  }

  /** What people and other programs know it by. */
  get name(): string {
    return this.entry.name ?? this.entry.id;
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

  isRunning(): boolean {
    return isLocked(this.file("lock"));
  }

  /** Whether a person may still be at it. */
  isLive(): boolean {
    const { terminals = [] } = this.entry;
    return this.isRunning() && (!terminals.length || terminals.some(processExists));
  }

  /** Only the session's own process may call this. */
  describe(changes: Partial<SessionEntry>): void {
    this.entry = { ...this.entry, ...changes };
    writeAtomic(this.file("session.json"), JSON.stringify(this.entry), { durable: false });
    announceSessionChange(this.home);
  }

  /** When it went on call, if it is. */
  onCallSince(): number | undefined {
    return Number(readText(this.file("on-call"))) || undefined;
  }

  setOnCall(on: boolean, now: number): void {
    if (!on) remove(this.file("on-call"));
    else if (!this.onCallSince()) {
      writeAtomic(this.file("on-call"), String(now), { durable: false });
    }
    if (on) this.mark("used");
    announceSessionChange(this.home);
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
    return Math.max(changedAt(this.file("used")), changedAt(this.file("interests")));
  }

  /** Whether it serves the conversation that `other` did, after a resume or a restart. */
  continues(other: Session): boolean {
    const { conversation } = this.entry;
    return conversation !== undefined && other.entry.conversation === conversation;
  }

  /** The ended sessions of the same agent and repository that may have left something. */
  predecessors(): Session[] {
    const { home } = this;
    const { agentId, repository } = this.entry;
    return [...Session.recent(home), ...Session.archived(home, archivePrefix(this.entry))].filter((
      other,
    ) =>
      other.entry.agentId === agentId && other.entry.repository === repository &&
      other.id !== this.id && other.usedAt() && !other.isLive()
    );
  }
}

export function recentFolder(home: string): string {
  return inHome(home, "sessions", "live");
}

export function archiveFolder(home: string): string {
  return inHome(home, "sessions", "ended");
}

/** Lets a session find its predecessors without reading every archived folder. */
export function archivePrefix({ agentId, repository }: SessionEntry): string {
  return `${fileSafe(agentId).slice(0, 40)}${fileSafe(repository).slice(-80)}.`;
}

/** The name that whoever started the host chose for its session. */
export function nameIn(env: Env): string | undefined {
  const name = variable(env, "PAPAYA_HUB_SESSION");
  if (name === undefined || /^(?!.*\.\.)[A-Za-z0-9][\w.-]{0,159}$/.test(name)) return name;
  throw usageError(
    "PAPAYA_HUB_SESSION is not a session's name.",
    "Use up to 160 letters, digits, single dots, _ and -, starting with a letter or digit.",
  );
}

export interface Caller {
  /** The host's id for the conversation. */
  conversation?: string;
  host?: string;
  name?: string;
}

/** What a host's variables tell a hook or a shell command about where it runs. */
export function callerIn(env: Env): Caller {
  const pid = variable(env, "CLAUDE_PID");
  return {
    conversation: variable(env, "CODEX_THREAD_ID") ?? variable(env, "CLAUDE_CODE_SESSION_ID"),
    host: pid && hostKey("claude", "", pid),
    name: nameIn(env),
  };
}

/** The live session that serves `caller`. */
export function sessionOf(home: string, { conversation, host, name }: Caller): Session | undefined {
  const rank = ({ entry }: Session): number =>
    (conversation && entry.conversation === conversation ? 4 : 0) +
    (name && entry.name === name ? 2 : 0) + (entry.host === host ? 1 : 0);
  return Session.recent(home).filter((session) => rank(session) && session.isRunning())
    .sort((a, b) => Number(b.entry.plugin) - Number(a.entry.plugin) || rank(b) - rank(a))[0];
}
