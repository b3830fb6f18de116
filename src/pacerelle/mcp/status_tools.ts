/**
 * The tools that say what needs attention, and clear it.
 *
 * @module
 */

import { defineTool, described } from "../../lib/tool.ts";
import type { Agent } from "../agent.ts";
import { REPAIR_HINT } from "../crypto/broken_sessions.ts";
import { wireId } from "../messages.ts";
import { cursorAt } from "./inbox_tools.ts";
import { abridged } from "./results.ts";
import { type InboxTool, integer, json, READS, SAVES } from "./tool.ts";

const LISTED = 20;
const PREVIEW_CHARACTERS = 200;

export function statusTools(agent: Agent): InboxTool[] {
  const { store: { inbox }, connection, diagnostics, replies, identity } = agent;
  return [
    defineTool({
      name: "get_status",
      description: "The relay's state, the number of pending requests, this agent's verification " +
        `code, and the newest ${LISTED} of each kind of problem.`,
      input: { offset: described(integer(0, 1e9, 0), "Skips this many of each kind's newest") },
      annotations: READS,
      run({ offset }) {
        const lists = {
          uncertain_sends: replies.uncertain().map((each) => abridged(each, PREVIEW_CHARACTERS)),
          identity_changes: agent.trust.changes(),
          broken_sessions: agent.brokenSessions.list()
            .map((each) => ({ ...each, next_step: REPAIR_HINT })),
          refused_frames: diagnostics.refusedFrames(),
          damaged_records: inbox.setAside(),
        };
        const pages = Object.entries(lists).map((
          [name, list],
        ) => [name, list.slice(-offset - LISTED, Math.max(0, list.length - offset))]);
        const hasMore = Object.values(lists).some((list) => list.length > offset + LISTED);
        return json({
          connection: connection.state,
          last_error: diagnostics.lastError,
          pending_count: inbox.count(),
          cursor: cursorAt(inbox, inbox.lastSequence()),
          host_action: "Call wait_for_messages, at first without a cursor. This server cannot " +
            "wake its host.",
          e2ee: identity !== undefined,
          verification_code: identity?.verificationCode ?? null,
          new_identity: identity?.isNew ?? false,
          refused_count: diagnostics.refusedCount,
          ...Object.fromEntries(pages),
          next_offset: hasMore ? offset + LISTED : undefined,
        });
      },
    }),

    defineTool({
      name: "dismiss_send",
      description: "Takes a send off uncertain_sends, once someone has checked whether it " +
        "arrived. It sends nothing.",
      input: { localId: described(wireId, "Its local_id") },
      annotations: SAVES,
      run({ localId }) {
        replies.dismiss(localId, agent.world.clock.now());
        return json({ ok: true, local_id: localId });
      },
    }),
  ];
}
