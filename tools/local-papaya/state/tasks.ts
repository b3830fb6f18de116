/** Machine tasks: each routing of work makes one, and it takes each milestone once. @module */

import { found, invalidField, type Json, Refusal } from "../http.ts";
import type { Agent, Connection } from "./directory.ts";
import type { World } from "./world.ts";

/** Where work was asked for. A `tool` is an outside service, which only milestones reach. */
export interface Origin {
  kind: "thread" | "dm" | "tool";
  ref: string;
}

interface Task {
  subject: string;
  agent: Agent;
  origin?: Origin;
  posted: Set<string>;
}

const MILESTONES = ["picked_up", "delivered", "blocked", "done"];

export class Tasks {
  readonly #byId = new Map<string, Task>();

  constructor(private readonly world: World) {}

  /** Returns the payload's `machine_task`, which old servers lack. */
  open(subject: string, agent: Agent, origin?: Origin): Json {
    if (this.world.settings.oldServer) return undefined;
    const id = crypto.randomUUID();
    this.#byId.set(id, { subject, agent, origin, posted: new Set() });
    const reply = {
      method: "POST",
      path: `/api/v1/workspaces/${agent.workspace.id}/machine-tasks/${id}/reply`,
      tool: "reply_to_machine_task",
      milestones: MILESTONES,
      delivers_to: origin?.kind ?? "work_item",
    };
    return { id, origin: origin ?? null, reply };
  }

  reply(by: Connection, id: string, { text, milestone }: Record<string, string>): Json {
    const { leases, items, seen } = this.world;
    const known = this.#byId.get(id);
    const { subject, origin, posted } = found(
      known?.agent === by.agent ? known : undefined,
      "Task",
    );
    if (!text || !milestone || !MILESTONES.includes(milestone)) {
      throw invalidField("milestone", "Unknown milestone");
    }
    const holder = leases.on(subject)?.connection ?? by;
    if (holder !== by) throw new Refusal(403, { reason: "not_holder" });

    const replayed = posted.has(milestone);
    posted.add(milestone);
    const ref = subject.slice(subject.indexOf(":") + 1);
    if (!replayed) {
      if (origin) {
        seen.add("milestone", `${origin.kind}:${origin.ref}`, `${milestone}: ${text}`, by);
      } else items.commentAs(by, { work_item_id: ref, content: text });
    }
    return { status: "delivered", delivered_to: origin ?? { kind: "work_item", ref }, replayed };
  }
}
