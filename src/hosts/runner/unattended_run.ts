/**
 * What running any host comes to: resume the conversation or start one, pass messages on, and say
 * how it went.
 *
 * @module
 */

import { parse as parseLeniently } from "jsonc-parser";
import { whenAborted } from "../../lib/clock.ts";
import { UserError } from "../../lib/errors.ts";
import { isRecord, tryParse } from "../../lib/json.ts";
import { oneLine } from "../../lib/text.ts";
import { passing } from "./causes.ts";
import type { Ending, HostProgram, HostUpdate, Message, Protocol } from "./protocol.ts";
import type { HostRun, RunReport, RunRequest } from "./runner.ts";

/** An id may come from the server, and must never be read as a flag or a session's name. */
const CONVERSATION_ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
/** The start of a line says what it is, and which request waits for our answer. */
const HEAD_OF_LONG_LINE = 64 * 1024;

/** An exit status above this is that of a signal. */
const SIGNALLED = 128;

/** What one process of the host has told us. */
interface Seen {
  began: boolean;
  acted: boolean;
  said?: string;
  ending?: Ending;
}

export function requireConversationId(id: string): string {
  if (CONVERSATION_ID.test(id)) return id;
  throw new UserError(`"${oneLine(id, 80)}" is not the id of a conversation.`, {
    hint: "Run the job again, which starts a new one.",
  });
}

function endingOf({ began, ending }: Seen, exitCode: number, stderrTail: string): Ending {
  const isKilled = exitCode > SIGNALLED;
  if (!ending) {
    const error = isKilled
      ? `The coding agent was ended by signal ${exitCode - SIGNALLED}.`
      : stderrTail.trim() || `The coding agent ended early, with status ${exitCode}.`;
    return { cause: passing(began || isKilled ? "host_crashed" : "cannot_start"), error };
  }
  // A host that fails before it has opened a conversation has not looked at this job at all.
  return began ? ending : { ...ending, cause: passing("cannot_start") };
}

/** It may be gone, damaged or too long. Nothing has been done yet, so nothing is done twice. */
function blamesConversation({ began, acted, ending }: Seen, exitCode: number): boolean {
  if (!ending) return !began && exitCode <= SIGNALLED;
  return !acted && ending.cause.kind === "final_fault" && ending.cause.fault === "failed";
}

export class UnattendedRun implements HostRun {
  readonly result: Promise<RunReport>;
  readonly #request: RunRequest;
  /** All that were sent, since a new conversation needs them again. */
  readonly #messages: (Message & { settle(taken: boolean): void })[] = [];
  #protocol: Protocol | undefined;
  #costUsd: number | undefined;
  #isOver = false;

  /** `prepare` may `use` what must last as long as the run. */
  constructor(
    request: RunRequest,
    prepare: (held: DisposableStack) => HostProgram | Promise<HostProgram>,
  ) {
    this.#request = request;
    const held = new DisposableStack();
    this.result = Promise.try(prepare, held).then((host) => this.#run(host)).finally(() => {
      this.#isOver = true;
      for (const { settle } of this.#messages) settle(false);
      held.dispose();
    });
  }

  send = (text: string): Promise<boolean> => {
    if (this.#isOver) return Promise.resolve(false);
    const { promise, resolve } = Promise.withResolvers<boolean>();
    const message = { id: crypto.randomUUID(), text, settle: resolve };
    this.#messages.push(message);
    this.#protocol?.deliver(message);
    return promise;
  };

  async #run(host: HostProgram): Promise<RunReport> {
    const { conversation, signal, onProgress } = this.#request;
    if (conversation && CONVERSATION_ID.test(conversation)) {
      const { report, isUnusable } = await this.#attempt(host, conversation);
      if (!isUnusable || signal.aborted) return report;
      onProgress({ text: "The earlier conversation cannot go on, so a new one starts." });
    }
    return (await this.#attempt(host, undefined)).report;
  }

  async #attempt(
    host: HostProgram,
    conversation: string | undefined,
  ): Promise<{ report: RunReport; isUnusable: boolean }> {
    const seen: Seen = { began: false, acted: false };
    const stdin = new TransformStream<string, string>();
    const writer = stdin.writable.getWriter();
    // A host that has died reads nothing, and its exit says so.
    const ignore = (): void => {};
    let isOpen = true;
    const close = (): void => {
      if (!this.#protocol) return;
      this.#protocol = undefined;
      protocol.stop();
      isOpen = false;
      writer.close().catch(ignore);
    };
    const protocol = this.#protocol = host.connect({
      write: (message) => void writer.write(`${JSON.stringify(message)}\n`).catch(ignore),
      tell: (update) => {
        if (update.costUsd !== undefined) this.#costUsd = (this.#costUsd ?? 0) + update.costUsd;
        if (isOpen) this.#note(update, seen);
      },
      close,
    }, conversation);
    protocol.deliver({ id: crypto.randomUUID(), text: host.prompt });
    for (const message of this.#messages) protocol.deliver(message);
    whenAborted(this.#request.signal, close);

    try {
      const { exitCode, stderrTail } = await this.#request.launch({
        ...host.commandLine(conversation),
        stdin: stdin.readable,
        onLine(line, cut) {
          const parsed = cut
            ? tryParse(line.slice(0, HEAD_OF_LONG_LINE), parseLeniently)
            : tryParse(line);
          if (isRecord(parsed)) protocol.receive(parsed);
        },
      });
      // A turn that went well is not the run's end if the host died with more to do.
      if (isOpen && seen.ending?.cause.kind === "done") seen.ending = undefined;
      const { cause, error } = endingOf(seen, exitCode, stderrTail);
      return {
        report: {
          cause,
          exitCode: cause.kind === "done" ? 0 : exitCode || 1,
          summary: cause.kind === "done" ? seen.said : error,
          costUsd: this.#costUsd,
          progressed: seen.acted,
        },
        isUnusable: blamesConversation(seen, exitCode),
      };
    } finally {
      // A host that has died confirms nothing.
      isOpen = false;
      close();
      this.#request.signal.removeEventListener("abort", close);
    }
  }

  #note(update: HostUpdate, seen: Seen): void {
    const request = this.#request;
    if (update.conversation && !seen.began) {
      seen.began = true;
      request.onConversation(update.conversation);
    }
    if (update.progress) request.onProgress(update.progress);
    if (update.denial) request.onDenial(update.denial);
    if (update.toolOutput) request.onToolOutput(update.toolOutput);
    if (update.receipt) this.#messages.find(({ id }) => id === update.receipt)?.settle(true);
    seen.acted ||= update.acted ?? false;
    seen.said = update.said ?? seen.said;
    seen.ending = update.ending ?? seen.ending;
  }
}
