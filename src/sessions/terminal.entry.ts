/**
 * Live sessions as seen from another process: a terminal, the model's shell, or a host's monitor.
 *
 * @module
 */

import { repositoryOf } from "../agent/acting.ts";
import { resolveConnection } from "../agent/connection.ts";
import { homeOf } from "../home/home.ts";
import { logHook } from "../home/hook_log.ts";
import { sleep, timestamp } from "../lib/clock.ts";
import { variable } from "../lib/env.ts";
import { messageOf, UserError } from "../lib/errors.ts";
import { writeAll } from "../lib/files.ts";
import { isLocked } from "../lib/lock.ts";
import { parentProgram } from "../lib/parent.ts";
import { processExists } from "../lib/platform.ts";
import { oneLine } from "../lib/text.ts";
import type { World } from "../lib/world.ts";
import { SessionChanges } from "./changes.ts";
import { SessionLeases } from "./conversation/leases.ts";
import { sessionDependencies } from "./dependencies.ts";
import { Forwarder } from "./forward.ts";
import type { Delivery } from "./mailbox/delivery.ts";
import type { InboxEvent } from "./mailbox/items.ts";
import { callerIn, isHubOn, Session, sessionOf } from "./registry.ts";
import type { Mailbox } from "./mailbox/mailbox.entry.ts";

export interface SessionRow {
  session_id: string;
  pid: number;
  agent_ref: string;
  agent_id: string;
  workspace_id: string;
  connection_id: string;
  harness: string | null;
  cwd: string;
  on_call: boolean;
  pending: number;
  started_at: string;
}

/** How often a long wait looks whether its session is still there. */
const RECHECK_MS = 2500;
const MONITOR_RETRY_MS = 30_000;

function liveSessions(world: World): Session[] {
  return Session.live(homeOf(world)).filter(({ entry }) => entry.hub);
}

export async function listSessions(world: World): Promise<SessionRow[]> {
  const pending = async (session: Session): Promise<number> => {
    if (!session.usedAt()) return 0;
    const { openInbox } = await import("./mailbox/mailbox.entry.ts");
    using inbox = openInbox(homeOf(world), session.entry.agentId, world.clock);
    return inbox.count({ recipient: session.id });
  };
  return await Promise.all(
    liveSessions(world).map(async (session) => {
      const { pid, agentRef, agentId, workspaceId, connectionId, harness, cwd } = session.entry;
      return {
        session_id: session.name,
        pid,
        agent_ref: agentRef,
        agent_id: agentId,
        workspace_id: workspaceId,
        connection_id: connectionId,
        harness: harness ?? null,
        cwd,
        on_call: session.onCallSince() !== undefined,
        pending: await pending(session),
        started_at: timestamp(session.entry.startedAt),
      };
    }),
  );
}

/** The session named `id`, else the one that we run in, else the only one in this repository. */
export function chosenSession(world: World, id: string | undefined): Session {
  const missing = (message: string, hint: string): UserError =>
    new UserError(message, { hint, code: "no_session" });
  if (!isHubOn(world.env)) {
    throw missing(
      "Events for sessions are off here.",
      "They are off in a job, and with PAPAYA_HUB=0.",
    );
  }
  const live = liveSessions(world);
  const own = sessionOf(homeOf(world), callerIn(world.env))?.id;
  const matches = live.filter(({ entry }) =>
    id ?? own
      ? [entry.id, entry.name].includes(id ?? own)
      : entry.repository === repositoryOf(world)
  );
  if (matches.length === 1) return matches[0]!;
  const problem = id
    ? `No live session is called "${oneLine(id, 160)}".`
    : `${matches.length ? "Several sessions are" : "No session is"} live in this repository.`;
  throw missing(
    problem,
    live.length
      ? "Choose one from papaya-agent sessions with --session."
      : "Open Claude Code, Codex or Cursor first.",
  );
}

async function mailboxOf(world: World, session: Session): Promise<Mailbox> {
  const { agentId: agent, harness } = session.entry;
  const connection = resolveConnection(world, { agent, harness });
  const deps = sessionDependencies(world, connection, "inbox");
  const leases = (): SessionLeases => {
    // The session moves on to a new conversation when the person clears the old one.
    const id = Session.recent(connection.home).find(({ id }) => id === session.id)?.entry
      .conversation;
    return new SessionLeases(deps, id ?? session.id, id ? undefined : session.id);
  };
  const { Mailbox } = await import("./mailbox/mailbox.entry.ts");
  return new Mailbox({ ...deps, session, leases });
}

/** A reader that has gone must not count as having seen it. */
function print(delivery: Delivery, text: string): boolean {
  let sent = false;
  try {
    writeAll(Deno.stdout, `${text}\n`);
    sent = true;
  } catch (error) {
    if (!(error instanceof Deno.errors.BrokenPipe)) throw error;
  } finally {
    delivery.settle(sent);
  }
  return sent;
}

function described({ body }: InboxEvent, session: Session) {
  const { envelope: event, route, guidance } = body;
  const reason = route === "pool" ? "the session is on call" : "the session wrote there";
  return { event, guidance, route: { reason, route, session_id: session.name } };
}

function jsonLine(item: InboxEvent, session: Session): string {
  return JSON.stringify({ ...described(item, session), queued_at: timestamp(item.addedAt) });
}

export async function showInbox(
  world: World,
  flags: {
    session?: string;
    wait?: number;
    follow: boolean;
    peek: boolean;
    json: boolean;
    forwardTo?: string;
  },
): Promise<void> {
  const { clock, signal, stdout, stderr } = world;
  const forwarder = flags.forwardTo === undefined
    ? undefined
    : new Forwarder(world, flags.forwardTo, { retries: flags.follow });
  const session = chosenSession(world, flags.session);
  const mailbox = await mailboxOf(world, session);
  let shown = false;
  if (flags.peek) {
    const { eventText } = await import("./mailbox/mailbox.entry.ts");
    const items = mailbox.pending();
    stdout.lines(
      items.map((item) => flags.json ? jsonLine(item, session) : `${eventText(item)}\n`),
    );
    shown = items.length > 0;
  } else {
    const deadline = flags.follow ? Infinity : clock.now() + (flags.wait ?? 0) * 1000;
    const options = forwarder ? { eventsOnly: true, limit: 1 } : { eventsOnly: flags.json };
    while (!signal.aborted) {
      const timeoutMs = shown && !flags.follow ? 0 : Math.min(deadline - clock.now(), RECHECK_MS);
      const delivery = timeoutMs > 0
        ? await mailbox.wait({ timeoutMs, signal, ...options })
        : await mailbox.take(options);
      if (!delivery && (timeoutMs <= 0 || !session.isLive())) break;
      if (!delivery) continue;
      shown = true;
      if (forwarder) {
        await forwarder.forward(delivery, described(delivery.items[0]!, session));
        if (session.isLive()) continue;
        break;
      }
      const text = flags.json
        ? delivery.items.map((item) => jsonLine(item, session)).join("\n")
        : `${delivery.text}\n`;
      if (!print(delivery, text)) break;
    }
  }
  if (!shown && !flags.json) stderr.line("Nothing new is waiting for this session.");
}

/**
 * Prints each event for the Claude Code session that started us, which wakes it. The host reports
 * a monitor that ends, so this one stays, quietly, whatever is wrong.
 */
export async function monitor(world: World): Promise<void> {
  const { env, clock, signal } = world;
  const home = homeOf(world);
  const hostPid = Number(variable(env, "CLAUDE_PID") ?? parentProgram());
  const wanted = (): boolean => !signal.aborted && processExists(hostPid);
  using changes = new SessionChanges(home, clock);
  while (wanted()) {
    const changed = new AbortController();
    const waiting = changes.wait(signal).then(() => changed.abort());
    try {
      const session = isHubOn(env) ? sessionOf(home, callerIn(env)) : undefined;
      if (session?.expectsEvents() && !await printUntil(world, session, changed.signal)) return;
    } catch (error) {
      logHook(home, "monitor", messageOf(error));
      await sleep(clock, MONITOR_RETRY_MS, signal);
    }
    await waiting;
  }
}

/** Prints the session's events until `signal` aborts. `false` if nobody reads them any more. */
async function printUntil(world: World, session: Session, signal: AbortSignal): Promise<boolean> {
  using mailbox = await mailboxOf(world, session);
  const unless = (): boolean => isLocked(session.file("waiting")) || !session.isLive();
  while (!signal.aborted) {
    const delivery = await mailbox.wait({ timeoutMs: Infinity, signal, unless, room: 2500 });
    if (delivery && !print(delivery, delivery.text)) return false;
  }
  return true;
}
