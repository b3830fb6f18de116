/**
 * The tools through which a model in any MCP host reads its replies and leaves notes.
 *
 * @module
 */

import * as z from "zod/mini";
import { HOSTS } from "../../hosts/registry.ts";
import { combined } from "../../hooks/event.ts";
import { lostLeases } from "../../hooks/turn.ts";
import { tryLock } from "../../lib/lock.ts";
import { counted } from "../../lib/text.ts";
import { defineTool, described, optional, READ_ONLY } from "../../lib/tool.ts";
import type { Delivery } from "../../sessions/mailbox/delivery.ts";
import type { LiveSession } from "../../sessions/live_session.ts";
import type { LazyLog } from "../../sessions/log/tool.ts";
import type { LocalTool, Reply } from "../relay/extension.ts";

export const INBOX_INSTRUCTIONS = "Replies to what you post come back to this session: " +
  "papaya_inbox shows them, and whatever an earlier session left here. papaya_wait waits for one.";

const note = z.string().check(z.maxLength(2000));
const name = z.string().check(z.maxLength(200));
const offset = optional(z.int().check(z.minimum(0)), "To read on, as the last result said.");

function clamp(value: number, lowest: number, highest: number): number {
  return Math.min(highest, Math.max(lowest, value));
}

export function inboxTools(live: LiveSession, log?: LazyLog): LocalTool[] {
  const { clock, connection } = live.options;

  /** Where no hooks run, this is also how the model hears of a lost lease. */
  const shown = (delivery: Delivery | undefined, otherwise: string): Reply => {
    const conversation = live.options.leases().conversation;
    const lost = lostLeases(conversation, conversation.read() ?? { losses: [] });
    return combined([lost, delivery ?? { text: otherwise }]);
  };

  return [
    defineTool({
      name: "papaya_inbox",
      description: "Show this session's pending Papaya events: replies to what it wrote, work it " +
        "was offered, and what an earlier session in this repository left unanswered.",
      input: {
        limit: optional(z.int(), "At most this many (1 to 100, default 20)."),
        offset,
      },
      annotations: READ_ONLY,
      async run({ limit = 20, offset }) {
        const mailbox = await live.mailbox();
        await mailbox.inherit();
        const delivery = await mailbox.take({ limit: clamp(limit, 1, 100), again: true, offset });
        return shown(delivery, "Nothing is waiting for this session.");
      },
    }),

    defineTool({
      name: "papaya_wait",
      description: "Wait for the next Papaya event for this session, and return it.",
      input: { timeout_seconds: optional(z.number(), "1 to 3300, default 300.") },
      annotations: READ_ONLY,
      async run({ timeout_seconds = 300 }, signal) {
        const seconds = clamp(timeout_seconds, 1, 3300);
        const mailbox = await live.mailbox();
        // Tells a monitor that the model is already waiting.
        using _waiting = tryLock(live.session.file("waiting"));
        const delivery = await mailbox.wait({ timeoutMs: seconds * 1000, signal });
        return shown(delivery, `Nothing came in ${seconds} s.`);
      },
    }),

    defineTool({
      name: "papaya_mark_processed",
      description: "Close a pending event that needs no answer, or that you dealt with " +
        "elsewhere. For an assignment or an instruction, this also releases its subject.",
      input: {
        event_id: described(z.int(), "The number in the event's first line."),
        note: optional(note, "What was done."),
      },
      async run({ event_id, note }) {
        const mailbox = await live.mailbox();
        if (!await mailbox.close(event_id, note)) {
          return `Event ${event_id} is not pending in this session.`;
        }
        return `Event ${event_id} is processed. Pending: ${counted(mailbox.count(), "event")}.`;
      },
    }),

    defineTool({
      name: "papaya_on_call",
      description: "Let this session receive the agent's new work too, or stop that. Use it only " +
        "when the person asks.",
      input: { on: optional(z.boolean(), "Default true.") },
      run({ on = true }) {
        live.session.setOnCall(on, clock.now());
        live.followIfNeeded();
        return on
          ? "On call: new work comes to this session. papaya_wait waits for it."
          : "Off call: only replies come to this session.";
      },
    }),

    defineTool({
      name: "papaya_session",
      description: "Describe this session: who it acts as, what it holds, and what is pending.",
      input: {},
      annotations: READ_ONLY,
      async run() {
        const { session } = live;
        const { reservationId, leases, hooked } = await live.options.leases().conversation.state();
        return JSON.stringify({
          session_id: session.name,
          reservation_session_id: reservationId,
          agent: connection.agent.ref,
          agent_id: connection.agent.id,
          workspace_id: connection.workspaceId,
          harness: connection.harness ?? null,
          cwd: session.entry.cwd,
          on_call: session.onCallSince() !== undefined,
          delivery: hooked ? ["hooks", "tools"] : ["tools"],
          pending: session.usedAt() ? (await live.mailbox()).count() : 0,
          session_log_key: await log?.key() ?? null,
          reservations: Object.keys(leases),
        });
      },
    }),

    defineTool({
      name: "papaya_save_checkpoint",
      description: "Save where the work stands, for the next session in this repository. It " +
        "stays on this machine. Save again under the same id to replace it, with " +
        "completed: true when the work is done.",
      input: {
        summary: described(note, "What has been done."),
        next_action: optional(note, "What to do next."),
        id: optional(name, "Default: this session's."),
        subject: optional(name, "Such as work_item:<id>."),
        completed: optional(z.boolean(), "Default false."),
      },
      async run({ summary, next_action = "", id, subject, completed }) {
        const status = completed ? "completed" : "active";
        id ||= live.session.id;
        (await live.mailbox()).checkpoints.save({
          id,
          summary,
          nextAction: next_action,
          topic: subject,
          label: connection.harness && HOSTS[connection.harness].label,
          status,
        });
        return `Saved checkpoint ${JSON.stringify(id)} (${status}).`;
      },
    }),

    defineTool({
      name: "papaya_get_checkpoints",
      description: "List the checkpoints that sessions saved in this repository, newest first.",
      input: {
        subject: optional(z.string(), "Only those about this subject."),
        include_completed: optional(z.boolean(), "Default false."),
        offset,
      },
      annotations: READ_ONLY,
      async run({ subject, include_completed = false, offset = 0 }) {
        const mailbox = await live.mailbox();
        return mailbox.checkpointsText(
          { topic: subject, includeCompleted: include_completed },
          offset,
        ) ||
          "There are no checkpoints in this repository.";
      },
    }),
  ];
}
