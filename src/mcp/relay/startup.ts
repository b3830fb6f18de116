/**
 * The answers that a host waits for at start-up: the handshake and the lists.
 *
 * The last answer stands in when Papaya is slow or down, and from the outset for a host that will
 * ask again when told to. Papaya is asked either way, and whatever differs is announced.
 *
 * @module
 */

import type { HandshakeCache } from "../../home/handshake_cache.ts";
import { backoffMs } from "../../lib/backoff.ts";
import { type Clock, sleep, within } from "../../lib/clock.ts";
import { isUserError } from "../../lib/errors.ts";
import { isRecord, parseExact, tryParse, valueAt } from "../../lib/json.ts";
import { VERSION } from "../../lib/self.ts";
import { isApiError } from "../../papaya/api_error.ts";
import { textAt } from "../../papaya/events.ts";
import { explained, isPassing } from "../upstream/failures.ts";
import type { Upstream } from "../upstream/upstream.ts";
import {
  ERROR_CODES,
  errorCodeOf,
  exactly,
  type Fields,
  type Message,
  ownRequest,
  type Request,
} from "./message.ts";

/** For the whole start-up, which leaves room for our own start within a second. */
const PATIENCE_MS = 800;
/** Longer, as a rejection takes two tries, and a person has seldom typed a prompt this soon. */
const CHECK_MS = 2500;
const PROTOCOL_VERSIONS = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/** The cache's entry that says for which host and context its handshake holds. */
const VALIDITY = "validity";

/** Each list's method, the key that holds it, and the capability that announces a change. */
export const LISTS: ReadonlyMap<string, { key: string; capability: string }> = new Map([
  ["tools/list", { key: "tools", capability: "tools" }],
  ["prompts/list", { key: "prompts", capability: "prompts" }],
  ["resources/list", { key: "resources", capability: "resources" }],
  ["resources/templates/list", { key: "resourceTemplates", capability: "resources" }],
]);

/** The handshake of a server that knows nothing yet. */
export function ownHandshake(request: Request): Fields {
  const changing = { listChanged: true };
  const asked = request.params.protocolVersion;
  return {
    protocolVersion: PROTOCOL_VERSIONS.find((known) => known === asked) ?? PROTOCOL_VERSIONS[0],
    capabilities: { tools: changing, prompts: changing, resources: changing },
    serverInfo: { name: "papaya", version: VERSION },
  };
}

export interface StartupOptions {
  upstream: Upstream;
  cache: HandshakeCache;
  clock: Clock;
  /** With nothing cached, answer with nothing rather than fail. */
  neverFails: boolean;
  /** Whether the host asks for a list again when told that it has changed. */
  relists: boolean;
  /** Resolves once the network may be loaded without holding the host up. */
  hostServed: Promise<void>;
  signal: AbortSignal;
  contextHash(): string | undefined;
  onListChanged(capability: string): void;
  /** Without it, a handshake from before a change of the agent's context is not given at once. */
  onInstructionsChanged?(instructions: string): void;
  onFailure(error: unknown): void;
}

type Ask = () => Promise<Message>;

/** Papaya's answer, or the one that stands in while it is still being asked. */
type Answer = { real: Message } | { cached: Fields | undefined; asking: Promise<Message> };

export class Startup {
  /** Why Papaya's own tools are missing, or will fail. */
  problem: string | undefined;
  readonly #options: StartupOptions;
  readonly #startedAt: number;
  readonly #asked = new Set<string>();
  /** What stood in for each list that Papaya has yet to send. */
  readonly #owed = new Map<string, Fields>();
  /** One for each answer that was given at once. */
  readonly #checks: Promise<unknown>[] = [];
  #atOnce = false;

  constructor(options: StartupOptions) {
    this.#options = options;
    this.#startedAt = options.clock.uptime();
  }

  async handshake(request: Request): Promise<Fields> {
    const { upstream, relists, contextHash, onInstructionsChanged } = this.#options;
    const { protocolVersion, clientInfo } = request.params;
    const host = `${protocolVersion} ${valueAt(clientInfo, "version")}`;
    const validity = relists ? this.#cached(VALIDITY) : undefined;
    this.#atOnce = validity?.host === host &&
      (onInstructionsChanged !== undefined || validity.context === contextHash());
    const keep = (response: Message): Fields => {
      const result = this.#keep("initialize", response)!;
      this.#save(VALIDITY, () => ({ host, context: contextHash() }));
      return result;
    };

    const ask = (): Promise<Message> => upstream.handshake();
    const answer = await this.#answer("initialize", ask);
    if ("real" in answer) return keep(answer.real);
    this.#catchUp(answer.asking, ask, (response) => {
      const instructions = textAt(keep(response), "instructions");
      if (instructions === textAt(answer.cached, "instructions")) return;
      onInstructionsChanged?.(instructions ?? "");
    });
    const own = ownHandshake(request);
    // Unless this is the host that agreed on the cached version, it may not know it.
    const agreed = this.#atOnce && answer.cached || own;
    return { ...own, ...answer.cached, protocolVersion: agreed.protocolVersion };
  }

  /**
   * The answer to `server/discover`, or Papaya's list of the revisions that it prefers. `undefined`
   * tells the host to fall back to `initialize`, which it waits for, so a refusal is remembered.
   */
  async discovery(): Promise<Fields | Message["text"] | undefined> {
    const { upstream, cache, clock, hostServed, onFailure } = this.#options;
    const method = "server/discover";
    const cached = tryParse(cache.read(method) ?? "", parseExact);
    const ask = (): Promise<Message> => upstream.handshake();
    const asking = (cached === null ? hostServed.then(ask) : ask()).then((response) => {
      if (errorCodeOf(response) === ERROR_CODES.unsupportedRevision) return response.text;
      return this.#keep(method, response) ?? null;
    }, (error) => isPassing(error) || isApiError(error, 401) ? undefined : null);
    asking.then((answer) => answer === null && cache.write(method, "null")).catch(onFailure);
    if (cached === null) return undefined;
    const hasStandIn = cached !== undefined || cache.read("initialize") !== undefined;
    const answer = await within(clock, PATIENCE_MS * (hasStandIn ? 1 : 4), asking);
    return answer === undefined && isRecord(cached) ? cached : answer ?? undefined;
  }

  /** A list's first page, or the server's own error. */
  async list(request: Request, signal: AbortSignal): Promise<Fields | Message["text"]> {
    const { upstream, onListChanged } = this.#options;
    const { method } = request;
    const { key, capability } = LISTS.get(method)!;
    const answer = await this.#answer(method, () => upstream.requestEarly(request, signal));
    if ("real" in answer) return this.#keep(method, answer.real) ?? answer.real.text;
    const catchingUp = this.#owed.has(method);
    const standIn = answer.cached ?? { [key]: [] };
    this.#owed.set(method, standIn);
    if (catchingUp) return standIn;
    const ask = (): Promise<Message> => upstream.request(ownRequest(method, request));
    this.#catchUp(answer.asking, ask, (response, troubled) => {
      const given = JSON.stringify(this.#owed.get(method));
      this.#owed.delete(method);
      const result = this.#keep(method, response);
      if (result && (troubled || JSON.stringify(result) !== given)) onListChanged(capability);
    });
    return standIn;
  }

  /**
   * Waits, early in a session only, until all that was given at once is
   * confirmed or announced. Rejects if Papaya rejects the token.
   */
  async checked(): Promise<void> {
    const { clock } = this.#options;
    const leftMs = this.#startedAt + CHECK_MS - clock.uptime();
    if (this.#checks.length && leftMs > 0) await within(clock, leftMs, Promise.all(this.#checks));
  }

  async #answer(method: string, ask: Ask): Promise<Answer> {
    const { clock, neverFails, hostServed } = this.#options;
    const isFirst = !this.#asked.has(method);
    this.#asked.add(method);
    const atOnce = isFirst && this.#atOnce && this.#cached(method);
    const asking = atOnce ? hostServed.then(ask) : ask();
    asking.then(() => this.problem = undefined, (error) => this.#noteFailure(method, error));
    if (atOnce) return { cached: atOnce, asking };

    const unlessFinal = (error: unknown): undefined => {
      if (!neverFails && isUserError(error, "handshake_refused")) throw error;
      return rethrowRejection(error);
    };
    const patience = PATIENCE_MS - (isFirst ? clock.uptime() - this.#startedAt : 0);
    const prompt = await within(clock, Math.max(patience, PATIENCE_MS / 8), asking)
      .catch(unlessFinal);
    if (prompt) return { real: prompt };
    const cached = this.#cached(method);
    if (cached) return { cached, asking };
    if (!neverFails) return { real: await asking };
    // Some hosts never ask for a list again, so an empty one is the last resort.
    const late = await within(clock, PATIENCE_MS * 4, asking).catch(unlessFinal);
    return late ? { real: late } : { cached: undefined, asking };
  }

  #noteFailure(method: string, error: unknown): void {
    const { cache, onFailure, onListChanged } = this.#options;
    if (!isUserError(error) || this.problem === explained(error)) return;
    onFailure(error);
    // A short outage is no news to a model that has the last list.
    if (isPassing(error) && cache.read(method) !== undefined) return;
    this.problem = explained(error);
    // The next start is to hear of it before it answers.
    this.#save(VALIDITY, () => ({}));
    if (this.#owed.has("tools/list") && !isApiError(error, 401)) onListChanged("tools");
  }

  #cached(entry: string): Fields | undefined {
    const cached = tryParse(this.#options.cache.read(entry) ?? "", parseExact);
    return isRecord(cached) ? cached : undefined;
  }

  #keep(method: string, response: Message): Fields | undefined {
    const result = response.result && exactly(response, "result");
    if (result) this.#save(method, () => result);
    return result;
  }

  #save(entry: string, value: () => Fields): void {
    const { cache, hostServed, onFailure } = this.#options;
    hostServed.then(() => cache.write(entry, JSON.stringify(value()))).catch(onFailure);
  }

  /** Asks until Papaya answers. `troubled` says whether the host was told of a problem meanwhile. */
  #catchUp(
    asking: Promise<Message>,
    ask: Ask,
    onAnswer: (response: Message, troubled: boolean) => void,
  ): void {
    const { clock, signal, onFailure } = this.#options;
    const catchUp = async (): Promise<void> => {
      let troubled = this.problem !== undefined;
      for (let failures = 1; !signal.aborted; failures++) {
        const response = await (failures === 1 ? asking : ask()).catch(rethrowRejection);
        if (response) {
          this.problem = undefined;
          return onAnswer(response, troubled);
        }
        troubled ||= this.problem !== undefined;
        await sleep(clock, backoffMs(failures), signal);
      }
    };
    const done = catchUp();
    done.catch(onFailure);
    if (!this.#atOnce) return;
    // An outage is not waited out.
    const check = asking.then(() => done, rethrowRejection);
    check.catch(() => {});
    this.#checks.push(check);
  }
}

/** Swallows every failure but a rejection of the token. */
function rethrowRejection(error: unknown): undefined {
  if (isApiError(error, 401)) throw error;
  return undefined;
}
