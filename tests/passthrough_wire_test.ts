import { deepStrictEqual, match, ok, rejects, strictEqual } from "node:assert";
import { EXECUTABLE, until } from "../tools/machine.ts";
import { McpHost } from "./support/mcp_host.ts";
import { events, json, rawMcpServer } from "./support/raw_mcp_server.ts";

const said = (id, text) =>
  JSON.stringify({ jsonrpc: "2.0", id, result: { content: [{ type: "text", text }] } });
const onCall = (answer) => (request) =>
  request.message.method === "tools/call" ? answer(request.message, request) : undefined;
const encoded = (text) => new TextEncoder().encode(text);

Deno.test("messages pass byte for byte, with unknown fields and numbers of any size", async () => {
  const id = "12345678901234567890";
  const asked = `{"jsonrpc":"2.0","id":${id},"x":1.0,"method":"tools/call",` +
    `"params":{"name":"t","arguments":{"n":9007199254740993,"é":"😀"},"_meta":{"k":1e400}}}`;
  const progress = `{"jsonrpc":"2.0","method":"notifications/progress","params":{"p":0.10},"y":[]}`;
  const answer =
    `{"result":{"big":-9007199254740993,"_meta":{}},"z":null,"id":${id},"jsonrpc":"2.0"}`;
  await using server = rawMcpServer(
    onCall(() => events(`: hello\r\n\r\ndata: ${progress}\r\n\r\ndata: ${answer}\r\n\r\n`)),
  );
  const host = await McpHost.open(server.machine);
  await host.process.write(`${asked}\r\n\n`);
  await host.process.shows(/"z":null.*\n/);
  strictEqual(server.calls()[0].text, asked);
  deepStrictEqual(host.process.stdout.split("\n").slice(1), [progress, answer, ""]);
  strictEqual(server.calls()[0].headers.get("mcp-protocol-version"), "2025-11-25");
});

Deno.test("a long answer arrives whole, wherever its wide characters fall", async () => {
  const textAfter = (lead) => "x".repeat(lead) + "😀é€".repeat(100_000) + "😀".repeat(300_000);
  await using server = rawMcpServer(
    onCall(({ id, params }) => json(said(id, textAfter(params.arguments.lead)))),
  );
  const host = await McpHost.open(server.machine);
  const leads = Array.from({ length: 9 }, (_, lead) => lead);
  const texts = await Promise.all(leads.map((lead) => host.call("t", { lead })));
  deepStrictEqual(leads.filter((lead) => texts[lead] !== textAfter(lead)), []);
});

Deno.test("a tool list gains our tools on its last page, and keeps its numbers", async () => {
  await using server = rawMcpServer(({ message: { id, method, params } }) => {
    if (method !== "tools/list") return;
    const page = params?.cursor
      ? `"tools":[]`
      : `"nextCursor":"2","tools":[{"max":9223372036854775807}]`;
    return json(`{"jsonrpc":"2.0",\n  "id":${id},\n  "result":{${page}}}`);
  });
  const host = await McpHost.open(server.machine);
  strictEqual((await host.request("tools/list")).result.tools.length, 1);
  match(host.process.stdout, /"max":9223372036854775807/);
  const names = (await host.request("tools/list", { cursor: "2" })).result.tools.map((t) => t.name);
  ok(names.includes("papaya_inbox") && !names.includes("papaya_hook"));
});

for (const [form, reply] of [["JSON", json], ["events", (text) => events(`data: ${text}\n\n`)]]) {
  Deno.test(`calls answered with ${form} share one session and kept-alive connections`, async () => {
    await using server = rawMcpServer(onCall(({ id }) => reply(said(id, "fine"))));
    const host = await McpHost.open(server.machine);
    for (let call = 0; call < 20; call++) strictEqual(await host.call("t"), "fine");
    strictEqual(server.seen.filter(({ message }) => message.method === "initialize").length, 1);
    ok(server.sockets.size <= 4, `${server.sockets.size} connections`);
    await host.close();
    strictEqual(server.seen.at(-1).method, "DELETE");
  });
}

Deno.test("a list that overtakes the end of the handshake is asked again if the server minds", async () => {
  const refused = Promise.withResolvers();
  let confirmed = false;
  await using server = rawMcpServer(async ({ message: { id, method } }) => {
    if (method === "notifications/initialized") confirmed = await refused.promise;
    if (method !== "tools/list") return;
    if (confirmed) return Response.json({ id, result: { tools: [{ name: "hosted" }] } });
    refused.resolve(true);
    return Response.json({ id, error: { code: -32602, message: "Not initialized" } });
  });
  ok((await (await McpHost.open(server.machine)).toolNames()).includes("hosted"));
});

const brokenAnswers = [
  ["a stream that ends early", () => events(": nothing\n\n")],
  ["a body that is not JSON", () => new Response("<html>Sign in to the Wi-Fi</html>")],
  ["an answer to another request", () => json(said("other", "x"))],
  ["a gateway's error", () => new Response("Bad gateway", { status: 502 })],
  ["a bare acknowledgement", () => new Response(null, { status: 202 })],
];

for (const [what, answer] of brokenAnswers) {
  Deno.test(`${what} fails that call once, and the call is not repeated`, async () => {
    await using server = rawMcpServer(
      onCall(({ id, params }) => params.name === "bad" ? answer() : json(said(id, "fine"))),
    );
    const host = await McpHost.open(server.machine);
    await rejects(host.call("bad"), /may have been carried out/);
    strictEqual(await host.call("good"), "fine");
    deepStrictEqual(server.calls().map(({ message }) => message.params.name), ["bad", "good"]);
    deepStrictEqual(host.messages.map(({ id }) => id), [1, 2, 3]);
  });
}

Deno.test("a stream with event ids is resumed instead of its call being repeated", async () => {
  await using server = rawMcpServer(({ message, headers }) => {
    if (message.method === "tools/call") return events("id: 7\nretry: 5\ndata:\n\n");
    if (headers.get("last-event-id") === "7") return events(`id: 8\ndata: ${said(2, "late")}\n\n`);
  });
  const host = await McpHost.open(server.machine);
  strictEqual(await host.call("slow"), "late");
  strictEqual(server.calls().length, 1);
});

Deno.test("a call that was turned away with Retry-After is sent again", async () => {
  const busy = [new Response("", { status: 429, headers: { "retry-after": "0" } })];
  await using server = rawMcpServer(onCall(({ id }) => busy.pop() ?? json(said(id, "fine"))));
  strictEqual(await (await McpHost.open(server.machine)).call("t"), "fine");
});

Deno.test("a call made while the server restarts runs once it is back, with the log level set again", async () => {
  let forgotten = "none yet";
  await using server = rawMcpServer(({ message: { id }, headers }) => {
    if (headers.get("mcp-session-id") === forgotten) {
      return new Response("Bad Request: No valid session ID provided", { status: 400 });
    }
    if (id) return json(said(id, "fine"));
  });
  const host = await McpHost.open(server.machine);
  await host.request("logging/setLevel", { level: "debug" });
  forgotten = server.seen.at(-1).headers.get("mcp-session-id");
  await server.stop();
  await host.request("ping");
  const calling = host.call("t");
  await host.request("ping");
  server.start();
  strictEqual(await calling, "fine");
  const fresh = server.seen.filter(({ text, headers }) =>
    text && headers.get("mcp-session-id") !== forgotten
  );
  deepStrictEqual(fresh.map(({ message }) => message.method).slice(1), [
    "initialize",
    "notifications/initialized",
    "logging/setLevel",
    "tools/call",
  ]);
});

Deno.test("the notification stream is opened again when cut, without a word on stderr", async () => {
  let opened = 0;
  await using server = rawMcpServer(({ method }) => {
    const note = JSON.stringify({ jsonrpc: "2.0", method: `notifications/n${++opened}` });
    if (method === "GET") return events(`data: ${note}\n\n`);
  });
  const host = await McpHost.open(server.machine);
  await until(() => host.messages.filter(({ method }) => method).length >= 2);
  strictEqual((await host.close()).stderr, "");
});

Deno.test("lines that are not messages get an error each, and the session goes on", async () => {
  await using server = rawMcpServer(onCall(({ id }) => json(said(id, "fine"))));
  const host = await McpHost.open(server.machine);
  const batch = JSON.stringify([{ jsonrpc: "2.0", id: 9, method: "tools/call" }]);
  await host.process.write(`{oops\n${batch}\n42\n`);
  strictEqual(await host.call("t"), "fine");
  deepStrictEqual(host.messages.flatMap(({ error }) => error?.code ?? []), [
    -32700,
    -32600,
    -32600,
  ]);
  strictEqual(server.calls().length, 1);
});

Deno.test("a message past the limit is refused by its id, in either direction", async () => {
  const huge = "x".repeat(100_100_000);
  await using server = rawMcpServer(
    onCall(({ id, params: { name, arguments: input } }) =>
      events(`data: ${said(id, name === "huge" ? huge : String(input.text?.length))}\n\n`)
    ),
  );
  const host = await McpHost.open(server.machine);
  await host.process.write(`{"method":"tools/call","params":{"id":1,"a":"${huge}"},"id":"big"}\n`);
  match((await host.response("big")).error.message, /limit of 100 MB/);
  await rejects(host.call("huge"), /limit of 10 MB.*was carried out/);
  strictEqual(await host.call("t", { text: huge.slice(0, 70_000_000) }), "70000000");
});

Deno.test("a host that stops reading holds the server back, and then gets every line whole", async () => {
  const note = `data: ${
    JSON.stringify({ jsonrpc: "2.0", method: "n", params: { x: "é".repeat(500_000) } })
  }\n\n`;
  const total = 150;
  let produced = 0;
  await using server = rawMcpServer(({ message }) => {
    if (message.method !== "tools/call") return;
    return events(
      new ReadableStream({
        pull(stream) {
          if (produced++ < total) return stream.enqueue(encoded(note));
          stream.enqueue(encoded(`data: ${said(message.id, "done")}\n\n`));
          stream.close();
        },
      }),
    );
  });
  const child = new Deno.Command(EXECUTABLE, {
    args: ["mcp", "passthrough"],
    env: server.machine.environment(),
    cwd: server.machine.work,
    clearEnv: true,
    stdin: "piped",
    stdout: "piped",
  }).spawn();
  const input = child.stdin.getWriter();
  for (const [id, method] of [[1, "initialize"], [2, "tools/call"]]) {
    await input.write(encoded(`${JSON.stringify({ jsonrpc: "2.0", id, method, params: {} })}\n`));
  }
  let [last, unchanged] = [0, 0];
  await until(() => {
    unchanged = produced && produced === last ? unchanged + 1 : 0;
    last = produced;
    return unchanged > 50;
  });
  ok(produced < total / 2, `${produced} MB were taken`);

  let [rest, lines] = ["", 0];
  for await (const chunk of child.stdout.pipeThrough(new TextDecoderStream())) {
    const parts = chunk.split("\n");
    parts[0] = rest + parts[0];
    rest = parts.pop();
    for (const line of parts) if (++lines && JSON.parse(line).id === 2) await input.close();
  }
  deepStrictEqual([lines, (await child.status).code], [total + 2, 0]);
});

Deno.test("the notification stream is opened again after a 401", async () => {
  const refusals = [new Response("", { status: 401 })];
  await using server = rawMcpServer(({ method }) => {
    if (method === "GET") return refusals.pop() ?? events(`data: {"method":"heard"}\n\n`);
  });
  const host = await McpHost.open(server.machine);
  await host.receives(({ method }) => method === "heard");
});

Deno.test("with hundreds of calls unanswered, it still hears the host and the end of its input", async () => {
  await using server = rawMcpServer(onCall(() => events(new ReadableStream())));
  const host = await McpHost.open(server.machine);
  const calls = Array.from({ length: 500 }, (_, n) => ({ id: `c${n}`, method: "tools/call" }));
  await host.process.write(calls.map((call) => `${JSON.stringify(call)}\n`).join(""));
  await until(() => server.calls().length === calls.length, "every call", 120_000);
  deepStrictEqual((await host.request("ping")).result, {});
  strictEqual((await host.close()).code, 0);
});
