/**
 * Each agent's event stream. Events are kept as JSON text in id order, so a pull is a binary
 * search and a join, however long the stream is.
 *
 * @module
 */

import type { Json } from "../http.ts";
import { type Settings, timestamp } from "../settings.ts";
import type { Agent, Connection, Directory } from "./directory.ts";
import type { Doorbell } from "./doorbell.ts";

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
}

export interface Happening extends Audience {
  /** The title of a work item, or the words of a message. */
  text?: string;
  /** @default a new subject of the right type */
  subject?: string;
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

  constructor(
    private readonly settings: Settings,
    private readonly directory: Directory,
    private readonly doorbell: Doorbell,
  ) {}

  /** Appends any envelope. The id, time, agent, workspace and actor are filled in if left out. */
  append(fields: Record<string, unknown>, audience: Audience = {}): Envelope {
    const agent = this.#agentOf(audience);
    const { id, name } = this.directory.user;
    const envelope = {
      id: this.head + 1,
      occurred_at: timestamp(this.settings),
      agent_id: agent.id,
      workspace_id: agent.workspace.id,
      actor: { type: "user", id, display_name: name },
      ...fields,
    };
    this.appendText(() => JSON.stringify(envelope), audience);
    return envelope as unknown as Envelope;
  }

  /** Appends JSON text byte for byte, for numbers that JavaScript would round. Returns the id. */
  appendText(write: (id: number) => string, audience: Audience = {}): number {
    const agent = this.#agentOf(audience);
    const id = ++this.head;
    this.#streamOf(agent).push({ id, text: write(id), only: audience.only });
    this.doorbell.ring(agent, "papaya.events_available", { cursor: id });
    return id;
  }

  assign(happening: Happening = {}): Envelope {
    return this.#happen("work_item.assigned", "work_item", happening, (id, text) => ({
      note: null,
      work_item: this.#workItem(id, text),
    }));
  }

  /** Assigns `count` new work items, and rings once. */
  assignMany(count: number, happening: Happening = {}): Envelope[] {
    const wasMuted = this.doorbell.muted;
    this.doorbell.muted = true;
    const earlier = Array.from({ length: count - 1 }, () => this.assign(happening));
    this.doorbell.muted = wasMuted;
    return count > 0 ? [...earlier, this.assign(happening)] : [];
  }

  comment(happening: Happening = {}): Envelope {
    return this.#happen("work_item.comment", "work_item", happening, (id, text) => ({
      text,
      work_item: this.#workItem(id, "A work item"),
    }));
  }

  mention(happening: Happening = {}): Envelope {
    return this.#happen("mention.you", "thread", happening, (id, text) => ({
      text,
      channel_id: "general",
      channel_name: "general",
      thread_root_id: id,
      ...(this.settings.oldServer ? {} : { answering: "you" }),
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
      intent: "work",
      reply: { tool: "reply_to_machine_task" },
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
      `"server_time":"${timestamp(this.settings)}"}`;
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

  #workItem(id: string, title: string): Record<string, unknown> {
    return { id, short_id: `ACME-${this.head + 1}`, title, kind: "bug", status: "todo" };
  }

  #agentOf({ agent, only }: Audience): Agent {
    return agent ?? only?.agent ?? this.directory.agents[0]!;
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
