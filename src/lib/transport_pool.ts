/**
 * Connections that can be given up together. The runtime keeps using a dead HTTP/2 connection until
 * the kernel ends it, a quarter of an hour later, so the only way out is another pool.
 *
 * @module
 */

import { type Clock, within } from "./clock.ts";

export interface Outgoing {
  readonly method: string;
  readonly url: string;
  readonly headers: Record<string, string>;
  readonly body?: string | Uint8Array<ArrayBuffer>;
  /** Whether it would do no harm if the server got it twice. @default false */
  readonly repeatable?: boolean;
}

const MOST_REDIRECTS = 5;
const PROBE = { patienceMs: 1500, timeoutMs: 10_000, intervalMs: 15_000 };

export class ConnectionPool {
  /** The uptime at which anything last arrived. */
  heardAt: number | undefined;
  /** Whether the server lacks HTTP/2, so that a probe says nothing of a request's own connection. */
  isHttp1: boolean | undefined;
  readonly #clock: Clock;
  readonly #client: Deno.HttpClient | undefined;
  /** Whoever made the pool is its first holder. */
  #holders = 1;
  #nextProbeAt = -Infinity;

  /** `builtIn` takes the runtime's own connections, which saves milliseconds at each start. */
  constructor(clock: Clock, { builtIn = false, http1 = true } = {}) {
    this.#clock = clock;
    this.#client = builtIn ? undefined : Deno.createHttpClient({ http1 });
  }

  hold(): void {
    this.#holders++;
  }

  release(): void {
    if (--this.#holders === 0) this.#client?.close();
  }

  /** A redirect that is not followed is returned as the answer. */
  async fetch(outgoing: Outgoing, signal: AbortSignal): Promise<Response> {
    const { method, headers } = outgoing;
    const init = { method, headers, body: bodyOf(outgoing), signal, client: this.#client };
    for (let { url } = outgoing, redirects = 0;; redirects++) {
      const response = await fetch(url, { ...init, redirect: "manual" });
      const next = redirects < MOST_REDIRECTS && redirectTarget(method, url, response);
      if (!next) return response;
      await response.body?.cancel();
      url = next;
    }
  }

  /**
   * Calls `onDead` if the server answers a new connection but not these. It stands in for an HTTP/2
   * ping, which the runtime cannot send, and carries no token.
   */
  async probe(url: string, onDead: () => void): Promise<void> {
    if (this.#clock.uptime() < this.#nextProbeAt) return;
    this.#nextProbeAt = this.#clock.uptime() + PROBE.intervalMs;
    const heardBefore = this.heardAt;
    const old = this.#answers(url);
    // A failure counts too: connections that are refused or reset are not silent.
    const spoke = async (): Promise<boolean> =>
      await within(this.#clock, PROBE.patienceMs, old) !== undefined;
    if (await spoke()) return await this.#learnProtocol(url);
    const fresh = new ConnectionPool(this.#clock);
    const reachable = await fresh.#answers(url).finally(() => fresh.release());
    if (reachable && !await spoke() && this.heardAt === heardBefore) onDead();
  }

  async #learnProtocol(url: string): Promise<void> {
    if (this.isHttp1 === false) return;
    // Without TLS the runtime never speaks HTTP/2.
    if (url.startsWith("http:")) return void (this.isHttp1 = true);
    const http2 = new ConnectionPool(this.#clock, { http1: false });
    this.isHttp1 = !await http2.#answers(url).finally(() => http2.release());
  }

  async #answers(url: string): Promise<boolean> {
    const signal = AbortSignal.timeout(PROBE.timeoutMs);
    const init = { method: "HEAD", signal, client: this.#client };
    try {
      await (await fetch(new URL("/", url), { ...init, redirect: "manual" })).body?.cancel();
      return true;
    } catch {
      return false;
    }
  }
}

/** When a connection closes unanswered, the runtime sends a request again unless its body is a Blob. */
function bodyOf({ method, body, repeatable }: Outgoing): BodyInit | undefined {
  // Some proxies refuse a DELETE that has a body, and a second one deletes nothing more.
  if (repeatable || body === undefined && (method === "GET" || method === "DELETE")) return body;
  return new Blob([body ?? ""]);
}

function redirectTarget(method: string, url: string, response: Response): string | undefined {
  const { status } = response;
  // The other codes would turn a write into a read.
  const keepsRequest = status === 307 || status === 308 ||
    method === "GET" && status >= 301 && status <= 303;
  const location = keepsRequest && response.headers.get("location");
  const target = location ? URL.parse(location, url) : null;
  return target && target.origin === new URL(url).origin ? target.href : undefined;
}
