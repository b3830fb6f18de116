/**
 * Pushes a session's events to Claude Code as channel notifications, which wake an idle session.
 *
 * @module
 */

import { sleep } from "../../lib/clock.ts";
import { isLocked } from "../../lib/lock.ts";
import { SessionChanges } from "../../sessions/changes.ts";
import type { LiveSession } from "../../sessions/live_session.ts";
import type { Notify } from "./extension.ts";

const WAIT_MS = 30_000;

export async function pushEvents(
  live: LiveSession,
  notify: Notify,
  signal: AbortSignal,
): Promise<void> {
  const { clock, connection, log } = live.options;
  using changes = new SessionChanges(connection.home, clock);
  while (!signal.aborted) {
    try {
      if (!live.session.expectsEvents()) {
        await changes.wait(signal);
        continue;
      }
      const unless = (): boolean => isLocked(live.session.file("waiting"));
      const options = { timeoutMs: WAIT_MS, signal, unless, limit: 1, eventsOnly: true };
      const delivery = await (await live.mailbox()).wait(options);
      if (!delivery) continue;
      const { id, body: { envelope, route } } = delivery.items[0]!;
      const meta = { event_id: id, kind: String(envelope.kind).replace(/\W/g, "_"), route };
      delivery.settle(
        await notify("notifications/claude/channel", { content: delivery.text, meta }),
      );
    } catch (error) {
      log(error);
      await sleep(clock, WAIT_MS, signal);
    }
  }
}
