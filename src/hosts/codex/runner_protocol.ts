/**
 * A run's side of the protocol of `codex app-server`: JSON-RPC lines without the `jsonrpc` member.
 *
 * A message steers the turn that is running. One that misses it starts another.
 *
 * @module
 */

import { VERSION } from "../../lib/self.ts";
import { final, passing } from "../runner/causes.ts";
import { ran, running, warning } from "../runner/progress.ts";
import type { Channel, Message, Protocol } from "../runner/protocol.ts";
import type { Denial } from "../runner/sandbox.ts";
import {
  CodexLine,
  type Params,
  readCompleted,
  readEnding,
  readStarted,
  resetTime,
} from "./runner_output.ts";
import { Rollout } from "./runner_rollout.ts";

/** How to say no to each ask. Any other request gets an error. */
const REFUSALS = new Map<string | undefined, unknown>([
  ["item/commandExecution/requestApproval", { decision: "decline" }],
  ["item/fileChange/requestApproval", { decision: "decline" }],
  ["item/permissions/requestApproval", { permissions: {}, scope: "turn" }],
  ["item/tool/requestUserInput", { answers: {} }],
  ["mcpServer/elicitation/request", { action: "decline" }],
]);

const UNANSWERED = "The message above came as your turn ended. Act on it now.";

/** A resumed thread would otherwise keep the sandbox and approvals of its earlier run. */
export interface ThreadSettings {
  readonly cwd: string;
  readonly approvalPolicy: "on-request" | "never";
  readonly approvalsReviewer: "user";
  /** The name of a permissions profile. */
  readonly permissions?: string;
  readonly sandbox?: "danger-full-access";
}

export class CodexProtocol implements Protocol {
  readonly #channel: Channel;
  readonly #awaited = new Map<CodexLine["id"], (reply: CodexLine) => void>();
  #nextId = 1;
  #threadId: string | undefined;
  #turnId: string | undefined;
  #endedTurnId: string | undefined;
  /** Messages without a receipt, and the turn that each was last sent to. */
  readonly #pending = new Map<string, { message: Message; turnId?: string }>();
  /** A steer got its receipt, and the model has not been heard since. */
  #isUnanswered = false;
  #turnOpener: string | undefined;
  #resetsAt: number | undefined;
  /** The files of each change that is under way, since an ask about one names only its id. */
  readonly #changes = new Map<string | undefined, string[]>();

  #rollout: Rollout | undefined;
  /** Where each command was first heard of, so that none is told twice. */
  readonly #commands = new Map<string | undefined, "item" | "rollout">();

  constructor(channel: Channel, settings: ThreadSettings, threadId: string | undefined) {
    this.#channel = channel;
    const clientInfo = { name: "papaya-agent", version: VERSION };
    const capabilities = {
      experimentalApi: true,
      optOutNotificationMethods: ["item/commandExecution/outputDelta"],
    };
    this.#call("initialize", { clientInfo, capabilities }, ({ error }) => {
      if (error) return this.#fail(error.message);
      channel.write({ method: "initialized" });
      const opened = (reply: CodexLine): void => this.#begin(reply, settings);
      if (threadId) {
        this.#call("thread/resume", { ...settings, threadId, excludeTurns: true }, opened);
      } else this.#call("thread/start", settings, opened);
    });
  }

  deliver(message: Message): void {
    this.#pending.set(message.id, { message });
    this.#advance();
  }

  stop(): void {
    const [threadId, turnId] = [this.#threadId, this.#turnId];
    if (turnId) this.#call("turn/interrupt", { threadId, turnId }, () => {});
  }

  receive(raw: Record<string, unknown>): void {
    const line = CodexLine.parse(raw);
    const { id, method, params = {} } = line;
    if (id === undefined) return this.#notice(method, params);
    if (method) return this.#refuse(id, method, params);
    const onReply = this.#awaited.get(id);
    this.#awaited.delete(id);
    onReply?.(line);
  }

  #call(method: string, params: unknown, onReply: (reply: CodexLine) => void): void {
    const id = this.#nextId++;
    this.#awaited.set(id, onReply);
    this.#channel.write({ id, method, params });
  }

  #fail(error = "Codex gave no reason."): void {
    // Not the conversation's fault, so it must not be given up.
    const cause = /required MCP server/i.test(error) ? passing("cannot_start") : final("failed");
    this.#channel.tell({ ending: { cause, error } });
    this.#channel.close();
  }

  #begin({ result, error }: CodexLine, { permissions }: ThreadSettings): void {
    if (!result?.thread?.id) return this.#fail(error?.message);
    if (permissions && result.activePermissionProfile?.id !== permissions) {
      return this.#fail("Codex did not put the conversation in the job's sandbox.");
    }
    this.#threadId = result.thread.id;
    if (result.thread.path) this.#rollout = new Rollout(result.thread.path);
    this.#channel.tell({ conversation: this.#threadId });
    this.#advance();
  }

  /** Steers with what is pending, or starts a turn for it, or ends the run. */
  #advance(): void {
    const [threadId, turnId] = [this.#threadId, this.#turnId];
    if (!threadId) return;
    const paramsFor = ({ id, text }: Message): Record<string, unknown> => ({
      threadId,
      clientUserMessageId: id,
      input: [{ type: "text", text }],
    });
    if (turnId) {
      for (const entry of this.#pending.values()) {
        if (entry.turnId === turnId || entry.message.id === this.#turnOpener) continue;
        entry.turnId = turnId;
        const params = { ...paramsFor(entry.message), expectedTurnId: turnId };
        this.#call("turn/steer", params, () => this.#advance());
      }
      return;
    }
    if (this.#awaited.size) return;

    const [first] = this.#pending.values();
    if (!first && !this.#isUnanswered) return this.#channel.close();
    const message = first?.message ?? { id: crypto.randomUUID(), text: UNANSWERED };
    this.#turnOpener = message.id;
    this.#isUnanswered = false;
    this.#call("turn/start", paramsFor(message), ({ result, error }) => {
      if (!result) return this.#fail(error?.message);
      // A turn that fails at once can end before this reply comes.
      if (result.turn?.id !== this.#endedTurnId) this.#turnId = result.turn?.id;
      this.#advance();
    });
  }

  #notice(method: string | undefined, params: Params): void {
    const { item = {}, threadId = this.#threadId } = params;
    const isSubagent = threadId !== this.#threadId;
    if (this.#commands.get(item.id) === "rollout") return;
    switch (method) {
      case "item/started":
        if (item.command) this.#commands.set(item.id, "item");
        this.#tellUnreported();
        if (item.changes) this.#changes.set(item.id, item.changes.map(({ path }) => path));
        if (item.type !== "userMessage" && !isSubagent) this.#isUnanswered = false;
        return readStarted(item).forEach((update) => this.#channel.tell(update));
      case "item/completed": {
        this.#changes.delete(item.id);
        const update = readCompleted(item);
        if (update.receipt && this.#pending.delete(update.receipt)) {
          this.#isUnanswered = update.receipt !== this.#turnOpener;
        }
        return this.#channel.tell(isSubagent ? { ...update, said: undefined } : update);
      }
      case "error":
        if (params.willRetry) this.#channel.tell(warning(params.error?.message ?? ""));
        return;
      case "account/rateLimits/updated":
        this.#resetsAt = resetTime(params);
        return;
      case "turn/completed":
        if (!isSubagent) this.#endTurn(params);
    }
  }

  #tellUnreported(): void {
    for (const { id, command, exitCode, output } of this.#rollout?.failures() ?? []) {
      if (this.#commands.has(id)) continue;
      this.#commands.set(id, "rollout");
      this.#channel.tell(running(command));
      this.#channel.tell(ran(command, exitCode, output));
    }
  }

  #endTurn(params: Params): void {
    this.#tellUnreported();
    const ending = readEnding(params, this.#resetsAt);
    this.#channel.tell({ ending });
    this.#turnId = undefined;
    this.#endedTurnId = params.turn?.id;
    this.#pending.delete(this.#turnOpener ?? "");
    if (ending.cause.kind === "done") this.#advance();
    else this.#channel.close();
  }

  #refuse(id: number | string, method: string, params: Params): void {
    const result = REFUSALS.get(method);
    const error = { code: -32601, message: "This job runs unattended." };
    this.#channel.write(result ? { id, result } : { id, error });
    for (const denial of result ? this.#denials(method, params) : []) {
      this.#channel.tell({ denial });
    }
  }

  #denials(method: string, { itemId, networkApprovalContext }: Params): Denial[] {
    if (networkApprovalContext) return [{ kind: "host", target: networkApprovalContext.host }];
    return this.#changes.get(itemId)?.map((target) => ({ kind: "write", target })) ??
      [{ kind: "tool", target: method.split("/")[1] ?? method }];
  }
}
