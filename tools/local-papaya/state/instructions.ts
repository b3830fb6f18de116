/** Instructions that people send to a machine: their status, follow-ups and result. @module */

import { found, type Json, Refusal } from "../http.ts";
import { timestamp } from "../settings.ts";
import type { Agent, Connection, Person } from "./directory.ts";
import type { Origin } from "./tasks.ts";
import type { World } from "./world.ts";

export interface Instruction {
  id: string;
  shortId: string;
  agent: Agent;
  sender: Person;
  status: "routed" | "picked_up" | "done" | "failed" | "not_picked_up" | "cancelled";
  pickedUpBy?: Connection;
  followUps: Json[];
  result?: Result;
}

export interface Result {
  status: "done" | "failed";
  result_summary: string;
  result_message_id?: string;
}

export function isOpen({ status }: Instruction): boolean {
  return status === "routed" || status === "picked_up";
}

export class Instructions {
  readonly #bySubject = new Map<string, Instruction>();

  constructor(private readonly world: World) {}

  /** Returns what the event's payload says about the sender and about replying. */
  open(id: string, asked: { agent: Agent; sender: Person; origin?: Origin }): Json {
    const { agent, sender, origin = { kind: "dm", ref: id } } = asked;
    const subject = `instruction:${id}`;
    const shortId = `MI-${this.#bySubject.size + 1}`;
    this.#bySubject.set(subject, { id, shortId, agent, sender, status: "routed", followUps: [] });

    const base = `/api/v1/workspaces/${agent.workspace.id}`;
    const task = this.world.tasks.open(subject, agent, origin);
    const reply = {
      thread: {
        kind: "thread_reply",
        tool: "post_message",
        path: `${base}/channels/general/messages`,
        parent_id: origin.ref,
      },
      dm: {
        kind: "agent_dm_reply",
        tool: "reply_in_agent_dm",
        path: `${base}/polyweave-agents/me/dm-conversations/${origin.ref}/replies`,
        conversation_id: origin.ref,
      },
      tool: { kind: "machine_task_reply", tool: "reply_to_machine_task", path: task?.reply.path },
    }[origin.kind];
    return {
      short_id: shortId,
      intent: this.world.settings.oldServer ? undefined : "work",
      references: [],
      requested_by: { id: sender.id, display_name: sender.name },
      origin: origin.kind === "thread" ? { thread_root_id: origin.ref } : undefined,
      reply: { ...reply, method: "POST", result_path: `${base}/machine-instructions/${id}/result` },
      machine_task: task,
    };
  }

  on(subject: string): Instruction | undefined {
    return this.#bySubject.get(subject);
  }

  /** By id or short id, or a 404. */
  visibleTo({ agent }: Connection, ref: string): Instruction {
    this.world.catchUp();
    const known = this.on(`instruction:${ref}`) ??
      this.#bySubject.values().find(({ shortId }) => shortId === ref);
    return found(known?.agent === agent ? known : undefined, "Instruction");
  }

  report(by: Connection, instruction: Instruction, result: Result): void {
    const subject = `instruction:${instruction.id}`;
    const lease = this.world.leases.on(subject);
    if (instruction.result) throw new Refusal(409, { reason: "already_reported" });
    if (!lease) throw new Refusal(409, { reason: "not_held" });
    if (lease.connection !== by) throw new Refusal(403, { reason: "not_holder" });
    instruction.result = result;
    instruction.status = result.status;
    this.world.seen.add("result", subject, `${result.status}: ${result.result_summary}`, by);
  }

  /** The sender adds a word. No event is written: the holder has to ask. */
  followUp(subject: string, body: string): void {
    const { followUps, sender } = found(this.on(subject), "Instruction");
    followUps.push({
      id: crypto.randomUUID(),
      body,
      author_type: "user",
      author_display_name: sender.name,
      created_at: timestamp(this.world.settings),
    });
  }

  /** The sender withdraws it, which also ends its lease. */
  cancel(subject: string): void {
    const instruction = found(this.on(subject), "Instruction");
    if (isOpen(instruction)) instruction.status = "cancelled";
    this.world.leases.end(subject, "human");
  }
}
