/** The stand-in on a loopback port, with the doorbell socket and leases that expire unasked. @module */

import { controlsOf } from "./controls.ts";
import { type Json, Refusal } from "./http.ts";
import { ConnectionLost, Papaya } from "./papaya.ts";
import type { Settings } from "./settings.ts";
import { type Ear, TOKEN_REJECTED } from "./state/doorbell.ts";
import { faultResponse } from "./state/faults.ts";

export interface ServerOptions extends Partial<Settings> {
  /** @default any free port */
  port?: number;
  /** Serve HTTPS as `localhost` with this PEM pair. */
  tls?: { cert: string; key: string };
}

const DOORBELL_PATH = "/agent-client/ws";
const SWEEP_MS = 25;
/** Papaya does not state its interval. */
const PING_MS = 30_000;

export class LocalPapaya extends Papaya implements AsyncDisposable {
  /** The value for `PAPAYA_API_URL`. */
  readonly url: string;
  readonly #controls: Record<string, (argument: Json) => unknown> = controlsOf(this);
  readonly #stopping = new AbortController();
  readonly #server: Deno.HttpServer<Deno.NetAddr>;
  readonly #sweeper = setInterval(() => this.catchUp(), SWEEP_MS);
  readonly #pinger = setInterval(() => this.doorbell.ping(), PING_MS);

  constructor({ port = 0, tls, ...settings }: ServerOptions) {
    super(settings);
    this.#server = Deno.serve(
      { hostname: "127.0.0.1", port, ...tls, signal: this.#stopping.signal, onListen() {} },
      (request) => this.#serve(request),
    );
    this.url = `${tls ? "https://localhost" : "http://127.0.0.1"}:${this.#server.addr.port}`;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    clearInterval(this.#sweeper);
    clearInterval(this.#pinger);
    this.faults.clear();
    this.doorbell.hangUp();
    await this.mcp.forgetSessions();
    this.#stopping.abort();
    await this.#server.finished;
  }

  async #serve(request: Request): Promise<Response> {
    const url = new URL(request.url);
    if (url.pathname === DOORBELL_PATH) return this.#openDoorbell(request, url);
    if (url.pathname.startsWith("/control/")) return await this.#control(request, url);
    try {
      return await this.handle(request);
    } catch (error) {
      if (error instanceof ConnectionLost) return cutConnection();
      throw error;
    }
  }

  #openDoorbell(request: Request, url: URL): Response {
    const fault = this.faults.take(`GET ${DOORBELL_PATH}`, "");
    if (fault) return faultResponse({ status: 503, ...fault });

    const { socket, response } = Deno.upgradeWebSocket(request);
    socket.onopen = () => {
      const connection = this.directory.connectionFor(url.searchParams.get("token") ?? "");
      if (!connection) return socket.close(TOKEN_REJECTED);
      const ear: Ear = {
        connection,
        hear: (frame) => socket.readyState === WebSocket.OPEN && socket.send(frame),
        close: (code) => socket.close(code),
      };
      this.doorbell.ears.add(ear);
      socket.onclose = () => this.doorbell.ears.delete(ear);
    };
    return response;
  }

  async #control(request: Request, url: URL): Promise<Response> {
    const name = url.pathname.slice("/control/".length);
    // A web page can reach loopback too, but cannot hide its origin.
    if (request.headers.has("origin") || !Object.hasOwn(this.#controls, name)) {
      return new Refusal(404, `Controls: ${Object.keys(this.#controls).join(", ")}`).toResponse();
    }
    const text = await request.text();
    return Response.json(await this.#controls[name]!(text ? JSON.parse(text) : undefined) ?? null);
  }
}

/** `Deno.serve` cannot drop a socket, so send a head that `fetch` refuses: it fails the same way. */
function cutConnection(): Response {
  const headers = Array.from({ length: 300 }, (_, index) => [`x-lost-${index}`, "1"]);
  return new Response(null, { status: 502, headers: Object.fromEntries(headers) });
}

export function startPapaya(options: ServerOptions = {}): LocalPapaya {
  return new LocalPapaya(options);
}
