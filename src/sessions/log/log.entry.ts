/**
 * Records the session log: a line of progress at a time, for teammates to read in Papaya.
 *
 * An entry is saved before it is sent, and any later session sends what this one could not. Nothing
 * here holds the model up for longer than one short request.
 *
 * @module
 */

import { inHome } from "../../home/home.ts";
import { Inbox } from "../../inbox/inbox.ts";
import type { Records } from "../../inbox/records.ts";
import { type Clock, sleep, timestamp, within } from "../../lib/clock.ts";
import type { Env } from "../../lib/env.ts";
import { resolve } from "../../lib/paths.ts";
import { fileSafe } from "../../lib/text.ts";
import type { Http } from "../../papaya/http.ts";
import { SessionLogApi } from "../../papaya/session_log_api.ts";
import { observe, type Position } from "./checkout.ts";
import { type Draft, draftOf, nonEmpty, type Ticket, ticketsInBranch } from "./entries.ts";
import type { Report } from "./report.ts";
import { type Entry, LogSender, type UnsentEntries } from "./sender.ts";

export interface LogOptions {
  readonly home: string;
  /** Whose log it is: a connection's id, or what names a person in a workspace. */
  readonly owner: string;
  readonly http: Http;
  /** The path of the owner's sessions. */
  readonly base: string;
  /** `claude:<id>` or `gw:<id>`. It changes when the person starts another conversation. */
  name(): string;
  readonly harness: string | undefined;
  /** Without it git is not run, as in a job, which could have changed git's settings. */
  readonly cwd: string | undefined;
  /** What the whole session is for. */
  readonly tickets?: readonly Ticket[];
  readonly env: Env;
  readonly clock: Clock;
  log(error: unknown): void;
}

/** One key's log. It outlasts the process, since a resumed conversation goes on numbering. */
interface LogState {
  readonly lastSeq: number;
  readonly goal?: string;
  readonly blockers: readonly string[];
  readonly position?: Position;
  /** The last milestones and decisions. */
  readonly recent: readonly { text: string; at: number }[];
}

const ROUND_MS = 60_000;
const PATIENCE_MS = 2000;
const DUPLICATE_MS = 600_000;
const KEPT_MS = 90 * 24 * 3_600_000;

export class SessionLog {
  readonly #options: LogOptions;
  readonly #sender: LogSender;
  readonly #unsent: UnsentEntries;
  readonly #states: Records<LogState>;
  readonly #closed = new AbortController();
  /** The key that we have opened. */
  #open: string | undefined;
  #cwd: string | undefined;
  /** Entries are written one caller at a time, or two could log the same commits. */
  #writing: Promise<unknown>;

  constructor(options: LogOptions) {
    const { home, owner, http, base, clock } = options;
    this.#options = options;
    this.#cwd = options.cwd;
    this.#unsent = new Inbox(inHome(home, "sessions", "log", fileSafe(owner)), { clock });
    this.#unsent.expire(clock.now() - KEPT_MS);
    this.#states = this.#unsent.records("logs");
    this.#states.keepNewest(500);
    this.#sender = new LogSender(new SessionLogApi(http, base), this.#unsent, {
      ...options,
      onTurnedOff: () => this.#open = undefined,
    });
    // An entry under an old epoch would be refused, so the first waits to hear the current one.
    this.#writing = within(clock, PATIENCE_MS, this.#ping());
    this.#run();
  }

  get key(): string {
    const [kind, ...id] = this.#options.name().split(":");
    return `${kind}:${id.join(":").replace(/[^\w.-]/g, "-").slice(0, 120)}.e${this.#sender.epoch}`;
  }

  async report(report: Report): Promise<object> {
    const { cwd, clock } = this.#options;
    if (cwd && report.workdir) this.#cwd = resolve(cwd, report.workdir);
    const entry = await this.#write(() => this.#record(report));
    if (!entry || entry === "duplicate") return { status: entry ?? "off" };
    const { client_entry_id: id, client_seq: seq } = entry;
    const session_key = this.key;
    await within(clock, PATIENCE_MS, this.#sender.send());
    if (this.#sender.isOff) return { status: "off" };
    const status = this.#unsent.get(id)?.note ?? "queued";
    return {
      status,
      entry_id: id,
      seq,
      session_key,
      blocker_id: report.kind === "blocked" ? id : undefined,
    };
  }

  async close(): Promise<void> {
    this.#closed.abort();
    this.#end("exit");
    await this.#sender.send();
  }

  async #run(): Promise<void> {
    const { clock, log } = this.#options;
    const { signal } = this.#closed;
    while (!signal.aborted) {
      await this.#write(() => {}).then(() => this.#sender.send(), log);
      await sleep(clock, ROUND_MS, signal);
      if (!signal.aborted) await this.#ping();
    }
  }

  /** Never rejects. */
  #ping(): Promise<void> {
    return Promise.try(() => this.#sender.ping(this.key)).catch(this.#options.log);
  }

  /** Brings the log up to date with the conversation and the checkout, then calls `action`. */
  #write<T>(action: () => T): Promise<T | undefined> {
    const written = this.#writing.then(async () => {
      if (this.#sender.isOff) return undefined;
      const { key } = this;
      const [cwd, isNew] = [this.#cwd, key !== this.#open];
      const before = isNew ? undefined : this.#state(key).position;
      const seen = cwd ? await observe({ cwd, env: this.#options.env }, before) : undefined;
      if (this.#sender.isOff || this.#closed.signal.aborted) return undefined;
      return this.#unsent.transaction(() => {
        if (isNew) this.#end(this.#open?.startsWith(key.replace(/\d+$/, "")) ? "other" : "clear");
        this.#open = key;
        this.#states.set(key, { ...this.#state(key), position: seen?.position });
        for (const draft of isNew ? [this.#opening(seen?.position)] : seen?.drafts ?? []) {
          this.#add(draft);
        }
        return action();
      });
    });
    this.#writing = written.catch(() => {});
    return written;
  }

  #opening(position: Position | undefined): Draft {
    const { harness = "unknown", cwd, tickets = [] } = this.#options;
    const repo_scope = !position ? "none" : this.#cwd === cwd ? "launch_directory" : "workdir";
    const capabilities = { git: !!position, hooks: false, runtime: false, repo_scope };
    const refs = nonEmpty({ tickets: [...tickets, ...ticketsInBranch(position?.branch)] });
    return {
      source: "gateway",
      kind: "opened",
      summary: "Session opened",
      refs,
      detail: { harness, capabilities },
    };
  }

  #end(end_reason: string): void {
    if (this.#open) {
      this.#add({
        source: "gateway",
        kind: "closed",
        summary: "Session closed",
        detail: { end_reason },
      });
    }
    this.#open = undefined;
  }

  #record(report: Report): Entry | "duplicate" {
    const { kind, resolves } = report;
    const now = this.#options.clock.now();
    const { blockers, recent } = this.#state(this.#open!);
    const resolved = resolves === true
      ? blockers.slice(-1)
      : blockers.filter((id) => id === resolves);
    const draft = draftOf(report, resolved);
    const text = JSON.stringify(draft);
    const lately = recent.filter(({ at }) => now - at < DUPLICATE_MS).slice(-50);
    if (lately.some((each) => each.text === text)) return "duplicate";
    const entry = this.#add(draft);
    const left = kind === "done" ? [] : blockers.filter((id) => !resolved.includes(id));
    this.#states.set(this.#open!, {
      ...this.#state(this.#open!),
      blockers: kind === "blocked" ? [...left.slice(-50), entry.client_entry_id] : left,
      recent: kind === "milestone" || kind === "decision" ? [...lately, { text, at: now }] : lately,
    });
    return entry;
  }

  #add({ refs = {}, detail = {}, ...draft }: Draft): Entry {
    const key = this.#open!;
    return this.#unsent.transaction(() => {
      const state = this.#state(key);
      const id = crypto.randomUUID();
      const goal = draft.kind === "goal" ? id : state.goal;
      const { repo, branch, head } = state.position ?? {};
      const entry = {
        ...draft,
        client_entry_id: id,
        client_seq: state.lastSeq + 1,
        epoch: Number(/\d+$/.exec(key)),
        occurred_at: timestamp(this.#options.clock.now()),
        goal_ref: goal ?? null,
        repo,
        branch,
        head_sha: head,
        refs,
        detail,
      };
      this.#unsent.add({ id, topic: key, body: { key, entry } });
      this.#states.set(key, {
        ...state,
        lastSeq: entry.client_seq,
        goal: draft.kind === "done" ? undefined : goal,
      });
      return entry;
    });
  }

  #state(key: string): LogState {
    return this.#states.get(key) ?? { lastSeq: 0, blockers: [], recent: [] };
  }
}
