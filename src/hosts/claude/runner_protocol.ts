/**
 * A run's side of Claude Code's `stream-json` protocol.
 *
 * Claude Code calls the model again when a background command ends, so the end of a turn may not be
 * the end of the work. Only the model knows a build that it waits for from a server that it has
 * left running, so it is asked.
 *
 * @module
 */

import type { Clock } from "../../lib/clock.ts";
import { oneLine } from "../../lib/text.ts";
import { passing } from "../runner/causes.ts";
import type { Channel, Ending, Message, Protocol } from "../runner/protocol.ts";
import {
  type Block,
  ClaudeLine,
  costOf,
  denialOf,
  kindOf,
  lacksPapayaTools,
  readEnding,
  readResult,
  readStep,
  type TurnState,
} from "./runner_output.ts";

/** A background command that ends this soon spares the model the question. */
const BACKGROUND_GRACE_MS = 5000;
/** Claude Code saves its conversation every 100 ms, and a crash loses what came since. */
const SAVE_MS = 250;
const REFUSAL = "This job runs unattended, so nobody can allow this. Do without it, or say why " +
  "you cannot.";
const BARE_ANSWER = /^\W*(wait|done)\W*$/i;

function backgroundQuestion(descriptions: string[]): string {
  return [
    "These are still running in the background:",
    ...descriptions.map((description) => `- ${oneLine(description, 200)}`),
    "If you need one of them to end before you can finish, answer only WAIT. Otherwise answer " +
    "only DONE, which stops them and ends this job.",
  ].join("\n");
}

export class ClaudeProtocol implements Protocol {
  readonly #channel: Channel;
  readonly #clock: Clock;
  /** Messages that the host has not started on. */
  readonly #queued = new Set<string>();
  /** Messages that it has started on and may not have saved, each with its timer's cancel. */
  readonly #unsaved = new Map<string, () => void>();
  /** Tool calls that have no result yet. */
  readonly #calls = new Map<string, Block>();
  #turn: TurnState = {};
  #ending: Ending | undefined;
  #isBusy = false;

  #tasks: NonNullable<ClaudeLine["tasks"]> = [];
  #question: { id: string; about: string[] } | undefined;
  /** What the model answered, if its last turn was the answer. */
  #answer: { waits: boolean; about: string[] } | undefined;
  #cancelGrace: (() => void) | undefined;

  constructor(channel: Channel, clock: Clock) {
    this.#channel = channel;
    this.#clock = clock;
  }

  deliver({ id, text }: Message): void {
    this.#cancelGrace?.();
    this.#queued.add(id);
    this.#channel.write({
      type: "user",
      uuid: id,
      // Otherwise an @path in other people's text attaches that file, and a /name runs a command.
      client_composed: true,
      parent_tool_use_id: null,
      message: { role: "user", content: text },
    });
  }

  stop(): void {
    this.#cancelGrace?.();
    for (const id of this.#unsaved.keys()) this.#confirm(id);
    // The end of stdin alone would let the turn and every background command run on.
    this.#request("end", "end_session");
  }

  receive(raw: Record<string, unknown>): void {
    const line = ClaudeLine.parse(raw);
    switch (kindOf(line)) {
      case "init":
        return this.#begin(line);
      case "command_lifecycle":
        return this.#follow(line);
      case "control_response":
        return this.#confirm(line.response?.request_id ?? "");
      case "assistant":
        return this.#readReply(line);
      case "user":
        return this.#readResults(line);
      case "control_request":
        return this.#refuse(line);
      case "rate_limit_event": {
        const { status, resetsAt } = line.rate_limit_info ?? {};
        this.#turn.resetsAt = status === "rejected" && resetsAt ? resetsAt * 1000 : undefined;
        return;
      }
      case "task_notification":
        // A slow command in the foreground gets one too, which only repeats the command.
        if (this.#calls.get(line.tool_use_id ?? "")?.input?.command) return;
        return this.#channel.tell({ progress: { text: oneLine(line.summary ?? "", 200) } });
      case "background_tasks_changed":
        this.#tasks = line.tasks ?? [];
        // A turn about it follows.
        this.#answer = undefined;
        return this.#startGrace();
      case "result":
        return this.#endTurn(line);
      case "session_state_changed":
        this.#isBusy = line.state !== "idle";
        return this.#closeIfFinished();
    }
  }

  #request(id: string, subtype: string): void {
    this.#channel.write({ type: "control_request", request_id: id, request: { subtype } });
  }

  #follow({ command_uuid: id = "", state }: ClaudeLine): void {
    if (state === "queued" || !this.#queued.delete(id)) return;
    if (state !== "started") return this.#closeIfFinished();
    this.#isBusy = true;
    // Any answer shows that it lived long enough to save the message.
    this.#unsaved.set(id, this.#clock.after(SAVE_MS, () => this.#request(id, "mcp_status")));
  }

  #confirm(id: string): void {
    this.#unsaved.get(id)?.();
    if (this.#unsaved.delete(id)) this.#channel.tell({ receipt: id });
  }

  #begin(line: ClaudeLine): void {
    if (!lacksPapayaTools(line)) return this.#channel.tell({ conversation: line.session_id });
    const error = "Claude Code could not load Papaya's tools. Run papaya-agent doctor";
    this.#channel.tell({ ending: { cause: passing("cannot_start"), error } });
    this.#channel.close();
  }

  #readReply({ message, error, parent_tool_use_id: subagent }: ClaudeLine): void {
    if (!subagent) this.#turn.error = error;
    if (error) return;
    for (const block of message?.content ?? []) {
      if (block.id) this.#calls.set(block.id, block);
      const update = readStep(block);
      const isAside = subagent || (this.#question && BARE_ANSWER.test(update.said ?? ""));
      this.#channel.tell(isAside ? { ...update, said: undefined } : update);
    }
  }

  #readResults({ message, tool_use_result }: ClaudeLine): void {
    for (const result of message?.content ?? []) {
      const call = this.#calls.get(result.tool_use_id ?? "");
      this.#calls.delete(result.tool_use_id ?? "");
      if (call && !tool_use_result?.backgroundTaskId) this.#channel.tell(readResult(call, result));
    }
  }

  #refuse({ request_id, request }: ClaudeLine): void {
    const isAsk = request?.subtype === "can_use_tool";
    if (isAsk) this.#channel.tell({ denial: denialOf(request) });
    const response = isAsk
      ? { subtype: "success", request_id, response: { behavior: "deny", message: REFUSAL } }
      : { subtype: "error", request_id, error: REFUSAL };
    this.#channel.write({ type: "control_response", response });
  }

  #endTurn(line: ClaudeLine): void {
    const ending = this.#ending = readEnding(line, this.#turn);
    this.#channel.tell({ ending, costUsd: costOf(line) });
    this.#answer = undefined;
    if (this.#question && line.user_message_uuids?.includes(this.#question.id)) {
      this.#answer = { waits: /^\W*wait/i.test(line.result ?? ""), about: this.#question.about };
      this.#question = undefined;
    }
    // A queued message would get its receipt, and no answer.
    const isSpent = ending.cause.kind === "final_fault" && ending.cause.fault === "cost_limit";
    if (isSpent) this.#channel.close();
  }

  get #isIdle(): boolean {
    return !this.#isBusy && !this.#queued.size;
  }

  #closeIfFinished(): void {
    if (!this.#isIdle) return;
    const answer = this.#answer;
    if (this.#ending?.cause.kind !== "done") return this.#channel.close();
    if (answer?.waits && this.#tasks.length) return;
    if (this.#tasks.every(({ task_id }) => answer?.about.includes(task_id))) this.#channel.close();
    else this.#startGrace();
  }

  #startGrace(): void {
    this.#cancelGrace?.();
    if (!this.#isIdle) return;
    this.#cancelGrace = this.#clock.after(BACKGROUND_GRACE_MS, () => {
      if (!this.#isIdle) return;
      if (!this.#tasks.length) return this.#channel.close();
      const id = crypto.randomUUID();
      this.#question = { id, about: this.#tasks.map(({ task_id }) => task_id) };
      this.deliver({ id, text: backgroundQuestion(this.#tasks.map((t) => t.description ?? "")) });
    });
  }
}
