/**
 * The answers that a host waits for at start-up: the handshake and the lists.
 *
 * Papaya is asked first. If it is slow or down, the last answer stands in, and the host is told
 * when the real one turns out to differ.
 *
 * @module
 */

import type { HandshakeCache } from "../../home/handshake_cache.ts";
import { backoffMs } from "../../lib/backoff.ts";
import { type Clock, sleep, within } from "../../lib/clock.ts";
import { isUserError } from "../../lib/errors.ts";
import { isRecord, parseExact, tryParse } from "../../lib/json.ts";
import { VERSION } from "../../lib/self.ts";
import { isApiError } from "../../papaya/api_error.ts";
import { explained, isPassing } from "../upstream/failures.ts";
import {
  ERROR_CODES,
  errorCodeOf,
  exactly,
  type Fields,
  type Message,
  ownRequest,
  type Request,
} from "./message.ts";
import type { Upstream } from "../upstream/upstream.ts";

/** For the whole opening, which leaves room for our own start within a second. */
const PATIENCE_MS = 800;
const PROTOCOL_VERSIONS = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

/** Each list's method, the key that holds it, and the capability that announces a change. */
export const LISTS: ReadonlyMap<string, { key: string; capability: string }> = new Map([
  ["tools/list", { key: "tools", capability: "tools" }],
  ["prompts/list", { key: "prompts", capability: "prompts" }],
  ["resources/list", { key: "resources", capability: "resources" }],
  ["resources/templates/list", { key: "resourceTemplates", capability: "resources" }],
]);

/** The handshake of a server that knows nothing yet. */
export function ownGreeting(hello: Request): Fields {
  const changing = { listChanged: true };
  return {
    protocolVersion: PROTOCOL_VERSIONS.find((known) => known === hello.params.protocolVersion) ??
      PROTOCOL_VERSIONS[0],
    capabilities: { tools: changing, prompts: changing, resources: changing },
    serverInfo: { name: "papaya", version: VERSION },
  };
}

export interface OpeningOptions {
  upstream: Upstream;
  cache: HandshakeCache;
  clock: Clock;
  /** With nothing cached, answer with nothing rather than fail. */
  neverFails: boolean;
  signal: AbortSignal;
  onListChanged(capability: string): void;
  onFailure(error: unknown): void;
}

export class Opening {
  /** Why Papaya's own tools are missing, or will fail. */
  problem: string | undefined;
  readonly #options: OpeningOptions;
  readonly #patientUntil: number;
  readonly #asked = new Set<string>();
  /** What stood in for each list that Papaya has yet to send. */
  readonly #owed = new Map<string, string>();

  constructor(options: OpeningOptions) {
    this.#options = options;
    this.#patientUntil = options.clock.now() + PATIENCE_MS;
  }

  async greeting(hello: Request): Promise<Fields> {
    const answer = await this.#first("initialize", this.#options.upstream.greeting());
    if ("real" in answer) return this.#keep("initialize", answer.real)!;
    // Another host may have agreed on the cached version.
    const own = ownGreeting(hello);
    return { ...own, ...answer.cached, protocolVersion: own.protocolVersion };
  }

  /**
   * The answer to `server/discover`, or Papaya's list of the revisions that it prefers. `undefined`
   * tells the host to fall back to `initialize`, which it waits for, so a refusal is remembered.
   */
  async discovery(): Promise<Fields | Message["text"] | undefined> {
    const { upstream, cache, clock, onFailure } = this.#options;
    const method = "server/discover";
    const cached = tryParse(cache.read(method) ?? "", parseExact);
    const asking = upstream.greeting().then((response) => {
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
    const { method } = request;
    const asking = this.#options.upstream.requestEarly(request, signal);
    const answer = await this.#first(method, asking);
    if ("real" in answer) return this.#keep(method, answer.real) ?? answer.real.text;
    const standIn = answer.cached ?? { [LISTS.get(method)!.key]: [] };
    const catchingUp = this.#owed.has(method);
    this.#owed.set(method, JSON.stringify(standIn));
    if (!catchingUp) this.#catchUp(request, asking).catch(this.#options.onFailure);
    return standIn;
  }

  async #first(
    method: string,
    asking: Promise<Message>,
  ): Promise<{ real: Message } | { cached: Fields | undefined }> {
    const { clock, cache, neverFails, onFailure } = this.#options;
    asking.then(() => this.problem = undefined, (error) => {
      if (!isUserError(error) || this.problem === explained(error)) return;
      onFailure(error);
      // A short outage is no news to a model that has the last list.
      if (!isPassing(error) || cache.read(method) === undefined) this.problem = explained(error);
    });
    const patience = this.#asked.has(method) ? PATIENCE_MS : this.#patientUntil - clock.now();
    this.#asked.add(method);
    const unlessRejected = (error: unknown): undefined => {
      if (isApiError(error, 401) || !neverFails && isUserError(error, "handshake_refused")) {
        throw error;
      }
      return undefined;
    };
    const prompt = await within(clock, Math.max(patience, PATIENCE_MS / 8), asking)
      .catch(unlessRejected);
    if (prompt) return { real: prompt };
    const cached = tryParse(cache.read(method) ?? "", parseExact);
    if (isRecord(cached)) return { cached };
    if (!neverFails) return { real: await asking };
    // Some hosts never ask for a list again, so an empty one is the last resort.
    const late = await within(clock, PATIENCE_MS * 4, asking).catch(unlessRejected);
    return late ? { real: late } : { cached: undefined };
  }

  #keep(method: string, response: Message): Fields | undefined {
    if (!response.result) return undefined;
    const { clock, cache, onFailure } = this.#options;
    const result = exactly(response, "result");
    // Later, so that the host does not wait for the disk.
    sleep(clock, 20).then(() => cache.write(method, JSON.stringify(result))).catch(onFailure);
    return result;
  }

  async #catchUp(request: Request, asking: Promise<Message>): Promise<void> {
    const { upstream, cache, clock, signal, onListChanged } = this.#options;
    const { method } = request;
    let troubled = this.problem !== undefined;
    for (let failures = 1; !signal.aborted; failures++) {
      const response = await asking.catch((error) => {
        if (isApiError(error, 401)) throw error;
        troubled ||= this.problem !== undefined;
      });
      if (response) {
        const standIn = this.#owed.get(method);
        this.problem = undefined;
        this.#owed.delete(method);
        if (!response.result) return;
        const result = JSON.stringify(exactly(response, "result"));
        if (result === standIn && !troubled) return;
        onListChanged(LISTS.get(method)!.capability);
        return cache.write(method, result);
      }
      await sleep(clock, backoffMs(failures), signal);
      asking = upstream.request(ownRequest(method, request));
    }
  }
}
