/**
 * Each agent's event stream. Events are kept as JSON text in id order, so a pull is a binary
 * search and a join, however long the stream is.
 *
 * @module
 */

import type { Json } from "../http.ts";
import { timestamp } from "../settings.ts";
import type { Agent, Connection, Person } from "./directory.ts";
import type { Origin } from "./tasks.ts";
import { summaryOf, type WorkItem } from "./work_items.ts";
import type { World } from "./world.ts";

export interface Envelope {
  id: number;
  kind: string;
  subject: string;
  payload: Json;
  [field: string]: Json;
}

export interface Audience {
  /** @default the first agent */
  agent?: Agent;
  /** Show the event to this connection alone. */
  only?: Connection;
  /** Who caused it. @default the seeded person */
  from?: Person;
}

export interface Happening extends Audience {
  /** The title of a work item, or the words of a message. */
  text?: string;
  /** @default a new subject of the right type */
  subject?: string;
  /** Where an assignment or an instruction was asked for. @default nowhere; for an instruction, a DM */
  origin?: Origin;
  /** Merged over the work item's record, of which an event has only a summary. */
  record?: Record<string, unknown>;
  /** Merged over the usual payload. */
  payload?: Record<string, unknown>;
  /** Merged over the usual envelope. */
  envelope?: Record<string, unknown>;
}

interface Stored {
  id: number;
  text: string;
  only?: Connection;
}

export class Events {
  /** The newest event's id. */
  head = 0;
  readonly #streams = new Map<Agent, Stored[]>();

  constructor(private readonly world: World) {}

  /** Appends any envelope. The id, time, agent, workspace and actor are filled in if left out. */
  append(fields: Record<string, unknown>, audience: Audience = {}): Envelope {
    const agent = this.#agentOf(audience);
    const { id, name } = this.#personOf(audience);
    // A lease that is due ends first, so that its notice does not take this event's id.
    if (fields.reservable === true) this.world.catchUp();
    const envelope = {
      id: this.head + 1,
      occurred_at: timestamp(this.world.settings),
      agent_id: agent.id,
      workspace_id: agent.workspace.id,
      actor: { type: "user", id, display_name: name },
      ...fields,
    };
    this.appendText(() => JSON.stringify(envelope), audience);
    if (fields.reservable === true && typeof fields.subject === "string") {
      // An agent's own write is no work for it.
      const own = envelope.actor?.id === agent.id;
      if (!own) this.world.routing.route(fields.subject, agent, this.#personOf(audience));
    }
    return envelope as unknown as Envelope;
  }

  /** Appends JSON text byte for byte, for numbers that JavaScript would round. Returns the id. */
  appendText(write: (id: number) => string, audience: Audience = {}): number {
    const agent = this.#agentOf(audience);
    const id = ++this.head;
    this.#streamOf(agent).push({ id, text: write(id), only: audience.only });
    this.world.doorbell.ring(agent, "papaya.events_available", { cursor: id });
    return id;
  }

  assign(happening: Happening = {}): Envelope {
    return this.#happen("work_item.assigned", "work_item", happening, (id, text) => {
      const item = this.#workItem(id, text, happening);
      item.assigner = this.#personOf(happening);
      return {
        note: null,
        work_item: summaryOf(item),
        machine_task: this.world.tasks.open(`work_item:${id}`, item.agent, happening.origin),
      };
    });
  }

  /** Assigns `count` new work items, and rings once. */
  assignMany(count: number, happening: Happening = {}): Envelope[] {
    const wasMuted = this.world.doorbell.muted;
    this.world.doorbell.muted = true;
    const earlier = Array.from({ length: count - 1 }, () => this.assign(happening));
    this.world.doorbell.muted = wasMuted;
    return count > 0 ? [...earlier, this.assign(happening)] : [];
  }

  comment(happening: Happening = {}): Envelope {
    return this.#happen("work_item.comment", "work_item", happening, (id, text) => {
      const item = this.#workItem(id, "A work item", happening);
      const { id: personId, name } = this.#personOf(happening);
      const actor: Json = happening.envelope?.actor ?? { type: "user", id: personId };
      this.world.items.addComment(item, { body: text, author: { name, ...actor } });
      return { text, work_item: summaryOf(item) };
    });
  }

  mention(happening: Happening = {}): Envelope {
    return this.#happen("mention.you", "thread", happening, (id, text) => ({
      text,
      channel_id: "general",
      channel_name: "general",
      thread_root_id: id,
      ...(this.world.settings.oldServer ? {} : { answering: "you" }),
    }));
  }

  dm(happening: Happening = {}): Envelope {
    return this.#happen("dm.received", "dm", happening, (id, text) => ({
      text,
      conversation_id: id,
      reply_tool: "reply_in_agent_dm",
    }));
  }

  instruct(happening: Happening = {}): Envelope {
    return this.#happen("machine.instruction", "instruction", happening, (id, text) => ({
      instruction_id: id,
      title: text,
      instruction: text,
      ...this.world.instructions.open(id, {
        agent: this.#agentOf(happening),
        sender: this.#personOf(happening),
        origin: happening.origin,
      }),
    }));
  }

  /** An agent's whole stream, parsed. */
  all(agent?: Agent): Envelope[] {
    return this.#streamOf(this.#agentOf({ agent })).map(({ text }) => JSON.parse(text));
  }

  /** The body of a pull: at most `limit` events after `since`. */
  page(connection: Connection, since: number, limit: number): string {
    const stream = this.#streamOf(connection.agent);
    const visible: Stored[] = [];
    for (let at = firstAfter(stream, since); at < stream.length && visible.length <= limit; at++) {
      const event = stream[at]!;
      if (!event.only || event.only === connection) visible.push(event);
    }
    const sent = visible.slice(0, limit);
    return `{"events":[${sent.map(({ text }) => text).join(",")}],` +
      `"next_cursor":${sent.at(-1)?.id ?? since},"has_more":${visible.length > limit},` +
      `"server_time":"${timestamp(this.world.settings)}"}`;
  }

  #happen(
    kind: string,
    subjectType: string,
    happening: Happening,
    usualPayload: (id: string, text: string) => Record<string, unknown>,
  ): Envelope {
    const { subject = `${subjectType}:${crypto.randomUUID()}`, text = "Please look" } = happening;
    const id = subject.slice(subject.indexOf(":") + 1);
    const payload = { ...usualPayload(id, text), ...happening.payload };
    return this.append(
      { kind, subject, reservable: true, hold_off_ms: 0, payload, ...happening.envelope },
      happening,
    );
  }

  #workItem(id: string, title: string, happening: Happening): WorkItem {
    const { items } = this.world;
    const item = items.find(id) ??
      items.add(this.#agentOf(happening), { id, short_id: `ACME-${this.head + 1}`, title });
    Object.assign(item.record, happening.payload?.work_item, happening.record, { id });
    return item;
  }

  #personOf({ from }: Audience): Person {
    return from ?? this.world.user;
  }

  #agentOf({ agent, only }: Audience): Agent {
    return agent ?? only?.agent ?? this.world.directory.agents[0]!;
  }

  #streamOf(agent: Agent): Stored[] {
    if (!this.#streams.has(agent)) this.#streams.set(agent, []);
    return this.#streams.get(agent)!;
  }
}

function firstAfter(stream: Stored[], since: number): number {
  let [low, high] = [0, stream.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (stream[middle]!.id <= since) low = middle + 1;
    else high = middle;
  }
  return low;
}
