/**
 * A proxy on loopback that fails as networks do, in front of a stand-in server.
 *
 * Connections pass through a TCP relay, which can cut or black-hole them, and then an HTTP server,
 * which sees each request. With a certificate that server speaks HTTP/2, and without one HTTP/1.1.
 *
 * A fault is `{ kind, after }`. With `after` the server carries the request out first. Its kinds:
 *
 * - `cut` closes the request's connection
 * - `black hole` silences every open connection for good; new ones work
 * - `stall` holds the answer for `ms`
 * - `page` answers with `status`, `headers` and a web page, or with `json`
 * - `redirect` sends the request to `location`, or else to its own address again
 *
 * @module
 */

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const never = () => new Promise(() => {});

function close(...connections) {
  for (const connection of connections) {
    try {
      connection.close();
    } catch { /* It is closed already. */ }
  }
}

export class FaultyProxy implements AsyncDisposable {
  readonly url: string;
  /** A name for each request so far, such as `POST /reserve` or `POST /mcp tools/list`. */
  readonly seen: string[] = [];
  /** Picks the fault for a request, if it gets one. */
  faultFor = (_name: string) => undefined;
  /** Slows what the client receives. */
  bytesPerSecond = Infinity;

  readonly #target: string;
  readonly #links = new Map();
  readonly #stopping = new AbortController();
  readonly #listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  readonly #server;

  constructor(target: string, tls?: { cert: string; key: string }) {
    this.#target = target;
    this.#server = Deno.serve(
      { hostname: "127.0.0.1", port: 0, ...tls, signal: this.#stopping.signal, onListen() {} },
      (request, { remoteAddr }) =>
        this.#serve(request, remoteAddr.port).catch(() => new Response(null, { status: 502 })),
    );
    this.url = `${tls ? "https://localhost" : "http://127.0.0.1"}:${this.#listener.addr.port}`;
    this.#accept();
  }

  /** Gives `fault` to the next request whose name matches, after `skip` such. */
  once(name: string | RegExp, fault, skip = 0) {
    const given = { hit: false };
    this.faultFor = (seen) => {
      const matches = typeof name === "string" ? seen === name : name.test(seen);
      return matches && skip-- === 0 ? (given.hit = true, fault) : undefined;
    };
    return given;
  }

  /** Silences the open connections, or only the sockets among them. */
  blackHole({ onlySockets = false } = {}) {
    for (const link of this.#links.values()) link.silent ||= !onlySockets || link.isSocket;
  }

  async #accept() {
    for await (const client of this.#listener) {
      const server = await Deno.connect({ hostname: "127.0.0.1", port: this.#server.addr.port })
        .catch(() => undefined);
      if (!server) return close(client);
      const link = { client, server, silent: false };
      this.#links.set(server.localAddr.port, link);
      for (const end of [client, server]) end.setNoDelay(true);
      Promise.race([this.#pump(link, client, server), this.#pump(link, server, client)])
        .finally(() => link.silent || close(client, server));
    }
  }

  async #pump(link, from, to) {
    const buffer = new Uint8Array(1 << 16);
    try {
      for (let count; (count = await from.read(buffer)) !== null;) {
        const isSlow = to === link.client && this.bytesPerSecond < Infinity;
        if (isSlow) await sleep(count / this.bytesPerSecond * 1000);
        for (let sent = 0; sent < count && !link.silent;) {
          sent += await to.write(buffer.subarray(sent, count));
        }
      }
    } catch { /* One end has gone. */ }
  }

  async #serve(request: Request, port: number): Promise<Response> {
    const { pathname, search } = new URL(request.url);
    const link = this.#links.get(port);
    const isSocket = link.isSocket = request.headers.has("upgrade");
    const bytes = new Blob(isSocket ? [] : [await request.bytes()]);
    const body = await bytes.text();
    const rpc = /"method":"([^"]+)"/.exec(body)?.[1];
    const tool = rpc === "tools/call" && /"name":"([^"]+)"/.exec(body)[1];
    const name = [request.method, /\/[^/]*(?=\/?$)/.exec(pathname)[0], rpc, tool]
      .filter(Boolean).join(" ");
    this.seen.push(name);
    const address = this.#target + pathname + search;
    const forward = () =>
      isSocket ? bridge(request, address) : fetch(address, {
        method: request.method,
        headers: request.headers,
        body: body ? bytes : undefined,
        signal: this.#stopping.signal,
      });

    const fault = this.faultFor(name);
    if (!fault) return await forward();
    if (fault.kind === "stall") {
      const answer = fault.after && await forward();
      await sleep(fault.ms);
      return answer || (request.signal.aborted ? new Response() : await forward());
    }
    if (fault.after && !isSocket) {
      const answer = await forward();
      await (request.method === "GET" ? answer.body?.cancel() : answer.arrayBuffer());
    }
    if (fault.kind === "redirect") {
      const location = fault.location ?? pathname + search;
      return new Response(null, { status: fault.status ?? 307, headers: { location } });
    }
    if (fault.kind === "page") {
      const { status, json, headers } = fault;
      return json ? Response.json(json, { status, headers }) : new Response(
        "<html><h1>Example Gateway</h1></html>",
        { status, headers: { "content-type": "text/html", ...headers } },
      );
    }
    if (fault.kind === "cut") close(link.client, link.server);
    else this.blackHole();
    return await never();
  }

  async [Symbol.asyncDispose]() {
    this.#stopping.abort();
    this.#listener.close();
    for (const { client, server } of this.#links.values()) close(client, server);
    await Promise.race([this.#server.finished, sleep(100)]);
  }
}

function bridge(request: Request, address: string): Response {
  const { socket, response } = Deno.upgradeWebSocket(request, { idleTimeout: 0 });
  socket.onopen = () => {
    const server = new WebSocket(address.replace(/^http/, "ws"));
    server.onmessage = ({ data }) => socket.readyState === WebSocket.OPEN && socket.send(data);
    server.onclose = ({ code }) => socket.close(code >= 4000 ? code : 1000);
    socket.onmessage = ({ data }) => server.readyState === WebSocket.OPEN && server.send(data);
    socket.onclose = () => server.close();
  };
  return response;
}
