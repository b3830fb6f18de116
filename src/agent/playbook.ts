/**
 * Whether an event is work for this connection. No model is asked.
 *
 * @module
 */

import { type PapayaEvent, textAt } from "../papaya/events.ts";

export type Action = "act" | "acknowledge" | "ignore";

export interface Play {
  readonly action: Action;
  readonly guidance: string;
}

/** Conversation older than this has been answered by the hosted agent. */
export const DEFAULT_MAX_AGE_SECONDS = 720;

export const INSTRUCTION_KIND = "machine.instruction";

const ACTIONS: readonly Action[] = ["act", "acknowledge", "ignore"];

const DEFAULTS = new Map<string, Play & { lasting?: true }>([
  ["mention.you", {
    action: "act",
    guidance: "You were mentioned. If something is really being asked of you, do it and answer " +
      "in that thread.",
  }],
  ["dm.received", {
    action: "act",
    guidance: "You have a direct message. Answer it in the same conversation.",
  }],
  ["work_item.assigned", {
    action: "act",
    lasting: true,
    guidance: "This work item is now yours. Say in its channel and thread that you have taken " +
      "it, then do the work.",
  }],
  ["work_item.comment", {
    action: "act",
    lasting: true,
    guidance: "Your work item has a new comment. Act if it asks a question, gives approval or " +
      "says that the problem remains.",
  }],
  ["approval.waiting", {
    action: "act",
    lasting: true,
    guidance: "A proposal needs approval. Give it if you are permitted to; if not, tell a person.",
  }],
  [INSTRUCTION_KIND, {
    action: "act",
    lasting: true,
    guidance: "This machine's owner sent an instruction. Carry it out.",
  }],
  ["work_item.status_changed", { action: "acknowledge", lasting: true, guidance: "" }],
]);

/** What the agent's playbook, over our defaults, says to do. */
export function playFor(event: PapayaEvent, playbook: Readonly<Record<string, unknown>>): Play {
  const fallback = DEFAULTS.get(event.kind);
  const chosen = textAt(playbook, event.kind, "action");
  const action = ACTIONS.find((known) => known === chosen) ?? fallback?.action ?? "ignore";
  return {
    action: action === "act" && !(event.reservable && event.subject) ? "acknowledge" : action,
    guidance: textAt(playbook, event.kind, "guidance") ?? fallback?.guidance ?? "",
  };
}

/** Work and approvals never go stale; conversation does. A limit of 0 turns this off. */
export function isStale(kind: string, ageMs: number | undefined, maxAgeMs: number): boolean {
  return maxAgeMs > 0 && (ageMs ?? 0) > maxAgeMs && !DEFAULTS.get(kind)?.lasting;
}

export interface Recipient {
  readonly agentId: string;
  readonly workspaceId: string;
  readonly connectionId: string;
}

/** Why an event is somebody else's to handle, if it is. */
export function whyNotOurs(event: PapayaEvent, us: Recipient): string | undefined {
  const differs = (value: string | undefined, ours: string): boolean =>
    value !== undefined && value !== ours;
  const { envelope, payload } = event;
  if (
    differs(textAt(envelope, "agent_id"), us.agentId) ||
    differs(textAt(envelope, "workspace_id"), us.workspaceId)
  ) return "meant for another agent";

  const answering = textAt(payload, "answering");
  if (
    answering &&
    (answering !== "you" || differs(textAt(payload, "answerer_connection_id"), us.connectionId))
  ) return "answered elsewhere";

  const byAgent = textAt(envelope, "actor", "type") === "agent";
  if (byAgent && !differs(textAt(envelope, "actor", "id"), us.agentId)) {
    return "the agent's own activity";
  }
  return undefined;
}
