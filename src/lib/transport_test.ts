import { deepStrictEqual, rejects, strictEqual } from "node:assert";
import { until } from "../../tools/machine.ts";
import { sleep, systemClock } from "./clock.ts";
import { PooledTransport } from "./transport.ts";
import { requestText } from "./transport_text.ts";

/** A server that notes each request's method and connection, and a transport whose clock can jump. */
function serving(answer = () => new Response("ok")) {
  const seen = [];
  const stopping = new AbortController();
  const options = { hostname: "127.0.0.1", port: 0, signal: stopping.signal, onListen() {} };
  const server = Deno.serve(options, (request, { remoteAddr }) => {
    seen.push({ method: request.method, port: remoteAddr.port, headers: request.headers });
    if (request.headers.has("upgrade")) return Deno.upgradeWebSocket(request).response;
    return request.method === "HEAD" ? new Response() : answer(seen.length, request);
  });
  const ahead = { wall: 0, uptime: 0 };
  const transport = new PooledTransport({
    ...systemClock,
    now: () => Date.now() + ahead.wall,
    uptime: () => performance.now() + ahead.uptime,
  });
  const url = `http://127.0.0.1:${server.addr.port}/path`;
  const ask = async (method, more = {}) => {
    const request = {
      method,
      url,
      headers: { authorization: "secret" },
      timeoutMs: 30_000,
      ...more,
    };
    return (await requestText(request, { transport })).text;
  };
  return {
    seen,
    ahead,
    ask,
    socket: (more) => transport.socket({ url: url.replace("http", "ws"), onText() {}, ...more }),
    connections: () => new Set(seen.map(({ port }) => port)).size,
    pass(ms) {
      ahead.wall += ms;
      ahead.uptime += ms;
    },
    [Symbol.dispose]() {
      transport.reconnect();
      stopping.abort();
    },
  };
}

const never = () => new Promise(() => {});

for (const body of ["text", undefined]) {
  Deno.test(`a POST with ${body ?? "no body"} is not sent again when its connection closes`, async () => {
    using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
    let posts = 0;
    (async () => {
      for await (using connection of listener) {
        await connection.read(new Uint8Array(4096));
        posts++;
      }
    })();
    const url = `http://127.0.0.1:${listener.addr.port}/`;
    const transport = new PooledTransport(systemClock);
    await rejects(
      requestText({ method: "POST", url, headers: {}, body, timeoutMs: 9000 }, { transport }),
    );
    strictEqual(posts, 1);
  });
}

Deno.test("a read that stalls is sent once more, on a new connection", async () => {
  using it = serving((count) => count === 1 ? never() : new Response("second"));
  const asking = it.ask("GET");
  await until(() => it.seen.length);
  it.pass(4000);
  deepStrictEqual([await asking, it.seen.length, it.connections()], ["second", 2, 2]);
});

Deno.test("a slow write on a live connection is probed without the token, and waited for", async () => {
  const answer = Promise.withResolvers();
  using it = serving(() => answer.promise);
  const asking = it.ask("POST");
  await until(() => it.seen.length);
  it.pass(4000);
  await until(() => it.seen.length > 1);
  answer.resolve(new Response("late"));
  strictEqual(await asking, "late");
  deepStrictEqual(
    it.seen.slice(0, 2).map(({ method, headers }) => [method, headers.get("authorization")]),
    [["POST", "secret"], ["HEAD", null]],
  );
});

Deno.test("silence is counted from the last word, and ends a request at its limit", async () => {
  let say;
  using it = serving(() =>
    new Response(
      new ReadableStream({ start: (stream) => say = () => stream.enqueue(new Uint8Array(1)) }),
    )
  );
  let words = 0;
  const read = async ({ body }, heard) => {
    for await (const _ of body) heard(), words++;
  };
  const asking = it.ask("POST", { silenceMs: 60_000, read });
  let failed = false;
  const failing = rejects(asking.finally(() => failed = true), /no answer in 6\d s/);
  await until(() => say);
  for (const count of [1, 2]) {
    say();
    await until(() => words === count);
    it.pass(50_000);
    await sleep(systemClock, 600);
    strictEqual(failed, false);
  }
  it.pass(11_000);
  await failing;
});

Deno.test("over HTTP/1.1 a write that may be silent for long is given up after two minutes", async () => {
  using it = serving(never);
  const failing = rejects(
    it.ask("POST", { silenceMs: 1_800_000, timeoutMs: 1_800_000 }),
    /no answer in 12\d s/,
  );
  await until(() => it.seen.length);
  it.pass(121_000);
  await failing;
});

Deno.test("after sleep, requests take a new connection and sockets end", async () => {
  using it = serving();
  await it.ask("POST");
  const socket = it.socket();
  await until(socket.isOpen);
  await it.ask("POST");
  strictEqual(it.connections(), 2);
  it.ahead.wall += 60_000;
  await it.ask("POST");
  deepStrictEqual([it.connections(), await socket.ended], [3, { by: "us" }]);
});

Deno.test("a socket that has been silent too long ends at the next request", async () => {
  using it = serving();
  const socket = it.socket({ silenceMs: 120_000 });
  await until(socket.isOpen);
  for (const isOpen of [true, false]) {
    it.pass(100_000);
    await it.ask("GET");
    strictEqual(socket.isOpen(), isOpen);
  }
});

Deno.test("an endless answer is refused at the limit, and an endless redirect is given up", async () => {
  using endless = serving(() =>
    new Response(new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(65_536)) }))
  );
  await rejects(endless.ask("GET", { mostBytes: 1e6 }), { code: "too_large" });
  using circular = serving((_, { url }) => Response.redirect(url, 307));
  await circular.ask("POST");
  strictEqual(circular.seen.length, 6);
});
