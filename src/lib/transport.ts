/**
 * The way onto the network for every request and socket that carries a token.
 *
 * A write is sent once. A redirect is followed only within its origin. Connections that have died
 * without a word, as after sleep or a change of VPN, are noticed and replaced. No timer runs while
 * nothing is awaited.
 *
 * @module
 */

import { type Clock, systemClock } from "./clock.ts";
import { ConnectionPool, type Outgoing } from "./transport_pool.ts";
import { openSocket, type Socket, type SocketOptions } from "./transport_socket.ts";

export interface TransportRequest extends Outgoing {
  /** Aborting it rejects with its reason. */
  readonly signal?: AbortSignal;
  /** How long the server may say nothing. Over HTTP/1.1 it is cut to two minutes. @default Infinity */
  readonly silenceMs?: number;
  /** A stream on which quiet is normal. It is not watched, and ends when connections are replaced. */
  readonly standing?: boolean;
}

/**
 * Reads an answer. It calls `heard` for each piece, with `true` once it needs no more. For a
 * repeatable request it may run twice.
 */
export type AnswerReader<T> = (response: Response, heard: (enough?: true) => void) => Promise<T>;

export interface Transport {
  /** Rejects with the signal's reason, with what `read` threw, or with the network's failure. */
  send<T>(request: TransportRequest, read: AnswerReader<T>): Promise<T>;
  /** Puts later requests on new connections, and ends sockets and standing streams. */
  reconnect(): void;
}

/** One attempt at a request. */
interface Exchange {
  readonly request: TransportRequest;
  readonly pool: ConnectionPool;
  readonly controller: AbortController;
  /** Whether to send it again if it stalls. */
  readonly resendable: boolean;
  heardAt: number;
  /** What is left of the answer is read only so that the connection can be used again. */
  draining?: true;
  stalled?: true;
}

const SWEEP_MS = 500;
/** Silence for this long puts a connection in doubt. */
const STALL_MS = 3000;
/**
 * Over HTTP/1.1 nothing tells a dead connection from a server at work. Common reverse proxies hang
 * up after 60 to 100 s of silence, so a server cannot count on more.
 */
const HTTP1_SILENCE_MS = 120_000;
/** The wall clock gaining this much on the uptime means that the machine slept. */
const SLEPT_MS = 5000;

export class PooledTransport implements Transport {
  readonly #clock: Clock;
  readonly #exchanges = new Set<Exchange>();
  readonly #sockets = new Set<Socket>();
  #pool: ConnectionPool | undefined;
  #clockOffsetMs: number;
  /** Grows while the server is slow, when asking twice would only add to its load. */
  #stallMs = STALL_MS;
  /** How many exchanges are not standing ones. */
  #watched = 0;
  #idleAt = -Infinity;
  #cancelSweep: (() => void) | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#pool = new ConnectionPool(clock, { builtIn: true });
    this.#clockOffsetMs = clock.now() - clock.uptime();
  }

  async send<T>(request: TransportRequest, read: AnswerReader<T>): Promise<T> {
    const { signal, repeatable = false } = request;
    for (let first = true;; first = false) {
      signal?.throwIfAborted();
      const now = this.#checkClocks();
      const pool = this.#pool ??= new ConnectionPool(this.#clock);
      const controller = new AbortController();
      const resendable = first && repeatable;
      const exchange: Exchange = { request, pool, controller, resendable, heardAt: now };
      const abort = (): void => controller.abort(signal!.reason);
      const heard = (enough?: true): void => {
        exchange.heardAt = pool.heardAt = this.#clock.uptime();
        exchange.draining ??= enough;
      };
      signal?.addEventListener("abort", abort);
      this.#exchanges.add(exchange);
      pool.hold();
      if (!request.standing && this.#watched++ === 0 && !this.#cancelSweep) this.#sweepLater();
      try {
        const response = await pool.fetch(request, controller.signal);
        heard();
        if (repeatable) this.#stallMs = Math.max(STALL_MS, 2 * (exchange.heardAt - now));
        return await read(response, heard);
      } catch (error) {
        // Hangs up on what is left of an answer that `read` gave up, and keeps an earlier reason.
        controller.abort(error);
        if (!exchange.stalled) throw controller.signal.reason;
      } finally {
        signal?.removeEventListener("abort", abort);
        this.#exchanges.delete(exchange);
        if (!request.standing && --this.#watched === 0) this.#becomeIdle();
        pool.release();
      }
    }
  }

  /** A socket that ends by itself when connections are replaced. */
  socket(options: SocketOptions): Socket {
    this.#checkClocks();
    const socket = openSocket(options, this.#clock);
    this.#sockets.add(socket);
    socket.ended.then(() => this.#sockets.delete(socket));
    return socket;
  }

  reconnect(): void {
    this.#pool?.release();
    this.#pool = undefined;
    for (const socket of this.#sockets) socket.close();
    for (const { request, controller } of this.#exchanges) {
      if (request.standing) controller.abort(new Error("the connection was replaced"));
    }
  }

  /** Drops what sleep or long silence has put in doubt, and returns the uptime. */
  #checkClocks(): number {
    const [now, before] = [this.#clock.uptime(), this.#clockOffsetMs];
    this.#clockOffsetMs = this.#clock.now() - now;
    if (this.#clockOffsetMs - before > SLEPT_MS) this.reconnect();
    for (const socket of this.#sockets) socket.closeIfSilent();
    return now;
  }

  /** One timer serves all requests: a timer each would be a tenth of what a relayed call costs. */
  #sweepLater(): void {
    this.#cancelSweep = this.#clock.after(SWEEP_MS, () => {
      const now = this.#checkClocks();
      for (const exchange of this.#exchanges) {
        if (!exchange.request.standing) this.#watch(exchange, now);
      }
      this.#cancelSweep = undefined;
      if (this.#watched) this.#sweepLater();
    });
  }

  /** A lone request leaves no timer to wake us. Those that follow each other closely share one. */
  #becomeIdle(): void {
    const before = this.#idleAt;
    this.#idleAt = this.#clock.uptime();
    if (this.#idleAt - before < SWEEP_MS) return;
    this.#cancelSweep?.();
    this.#cancelSweep = undefined;
  }

  #watch(exchange: Exchange, now: number): void {
    const { pool, controller, request: { url, silenceMs: allowedMs } } = exchange;
    const silenceMs = allowedMs === undefined
      ? Infinity
      : Math.min(allowedMs, pool.isHttp1 ? HTTP1_SILENCE_MS : Infinity);
    const silentMs = now - exchange.heardAt;
    if (exchange.draining) {
      if (silentMs > STALL_MS) controller.abort();
    } else if (silentMs > silenceMs || silentMs > this.#stallMs && exchange.resendable) {
      if (silentMs <= silenceMs) exchange.stalled = true;
      controller.abort(new Error(`no answer in ${Math.floor(silentMs / 1000)} s`));
      if (pool === this.#pool) this.reconnect();
    } else if (silentMs > STALL_MS && now - (pool.heardAt ?? -Infinity) > STALL_MS) {
      // The server may just be busy with it, so it is given up only on proof.
      pool.probe(url, () => this.#abandon(pool));
    }
  }

  #abandon(dead: ConnectionPool): void {
    if (dead === this.#pool) this.reconnect();
    for (const { pool, controller } of this.#exchanges) {
      if (pool === dead) controller.abort(new Error("the connection stopped answering"));
    }
  }
}

const SHARED = Symbol.for("papaya.transport");

/** The process's transport. It is kept on the global object, so that all bundles share it. */
export function systemTransport(): PooledTransport {
  const globals = globalThis as { [SHARED]?: PooledTransport };
  return globals[SHARED] ??= new PooledTransport(systemClock);
}
