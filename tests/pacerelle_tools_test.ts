import { deepStrictEqual, match, ok, rejects, strictEqual } from "node:assert";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { PACERELLE_MCP } from "../tools/local-pacerelle/assistant.ts";
import { Group } from "../tools/local-pacerelle/people.ts";
import { until } from "../tools/machine.ts";
import { pacerelle, texts } from "./support/pacerelle.ts";

Deno.test("pacerelle-mcp offers its tools, resources and prompt", async () => {
  await using world = pacerelle();
  const assistant = await world.start();
  const { client } = assistant;
  deepStrictEqual((await client.listTools()).tools.map((tool) => tool.name).sort(), [
    "dismiss_send",
    "get_attachment",
    "get_checkpoints",
    "get_history",
    "get_status",
    "mark_processed",
    "read_message",
    "save_checkpoint",
    "send_file",
    "send_message",
    "send_widget",
    "wait_for_messages",
  ]);
  for (const { uri } of (await client.listResources()).resources) {
    match(uri, /^(conversation:\/\/current|widget:\/\/pending)$/);
    deepStrictEqual(await assistant.read(uri), { status: "empty" });
  }
});

Deno.test("the prompt's loop waits for something new while a request is left pending", async () => {
  await using world = pacerelle();
  const assistant = await world.connected();
  const { messages } = await assistant.client.getPrompt({ name: "start_pacerelle" });
  const [, argument] = /cursor from its last result as (\w+)/.exec(messages[0].content.text);
  const person = world.person();
  await person.say("left pending");
  const { cursor } = await assistant.call("wait_for_messages");
  const waiting = assistant.call("wait_for_messages", { [argument]: cursor });
  await assistant.call("get_status");
  await person.say("new");
  deepStrictEqual(texts((await waiting).messages), ["new"]);
});

Deno.test("a host that speaks only MCP 2026-07-28 is served", async () => {
  await using world = pacerelle();
  await using stack = new AsyncDisposableStack();
  const versionNegotiation = { mode: { pin: "2026-07-28" } };
  const client = new Client({ name: "host", version: "1" }, { versionNegotiation });
  const env = world.machine.environment();
  stack.defer(() => client.close());
  await client.connect(new StdioClientTransport({ command: PACERELLE_MCP, env, stderr: "ignore" }));
  strictEqual(client.getNegotiatedProtocolVersion(), "2026-07-28");
  const call = async (name) => JSON.parse((await client.callTool({ name })).content[0].text);
  await until(async () => (await call("get_status")).connection === "connected");
  await world.person().say("hello");
  deepStrictEqual(texts((await call("wait_for_messages")).messages), ["hello"]);
  strictEqual((await client.listTools()).tools.length, 12);
  match((await client.readResource({ uri: "conversation://current" })).contents[0].text, /hello/);
});

Deno.test("null stands for an argument that is left out", async () => {
  await using world = pacerelle();
  const assistant = await world.connected();
  const person = world.person();
  await person.say("hello");
  const nulls = { conversationId: null, afterCursor: null, limit: null };
  strictEqual((await assistant.call("wait_for_messages", nulls)).messages.length, 1);
  const widgetJson = { kind: "confirm", spec: { title: "t" }, id: null, expires_at: null };
  const { widget_id } = await assistant.call("send_widget", { widgetJson, to: null });
  strictEqual(JSON.parse((await person.hear()).text).id, widget_id);
});

Deno.test("a huge or deep message is shown cut short, and can be read in pages", async () => {
  await using world = pacerelle();
  const assistant = await world.connected();
  const person = world.person();
  const huge = "a" + "🥭".repeat(2_750_000);
  const deep = `{"type":"widget.response","id":"r","ref":"w","value":${
    "[".repeat(6000) + "]".repeat(6000)
  }}`;
  const long = { id: "r", ref: "w", value: "v".repeat(30_000), cancelled: false };
  for (const content of [huge, deep, { type: "widget.response", ...long }]) {
    await person.say(content);
  }
  await world.allAcknowledged();

  const { messages: [first, second, third] } = await assistant.call("wait_for_messages");
  deepStrictEqual([first.text, first.truncated], [huge.slice(0, 19_999), ["text"]]);
  const read = (input) => assistant.call("read_message", input);
  const start = await read({ messageId: first.id });
  deepStrictEqual([start.content, start.next_offset], [huge.slice(0, 39_999), 39_999]);
  deepStrictEqual(await read({ messageId: first.id, offset: huge.length - 2 }), {
    content: "🥭",
    length: huge.length,
    next_offset: null,
  });
  deepStrictEqual([second.text, second.widget_response], [deep, null]);
  deepStrictEqual((await assistant.read("widget://pending")).truncated, ["widget_response"]);
  const answer = await read({ messageId: third.id, field: "widget_response" });
  deepStrictEqual(JSON.parse(answer.content), long);
});

Deno.test("long lists come in bounded pages that leave nothing out", async () => {
  await using world = pacerelle();
  const assistant = await world.connected();
  const person = world.person();
  const numbers = Array.from({ length: 25 }, (_, n) => n);
  for (const n of numbers) {
    const text = `${n}`.padEnd(15_000);
    const { id: sourceMessageId } = await person.say(text);
    await world.allAcknowledged();
    await assistant.call("save_checkpoint", { sourceMessageId, summary: text, nextAction: "" });
    await assistant.call("send_message", { sourceMessageId, text });
    world.gateway.push(JSON.stringify({ type: "MSG", id: `${n}` }));
  }
  async function pagesOf(tool) {
    const pages = [];
    for (let input = {}; input;) {
      const [page, more] = await assistant.content(tool, input);
      ok(page.text.length < 61_000);
      pages.push(JSON.parse(page.text));
      input = more && JSON.parse(more.text).next;
    }
    return pages;
  }
  const history = (await pagesOf("get_history")).reverse().flat();
  deepStrictEqual(texts(history).map(Number), numbers.flatMap((n) => [n, n]));
  const checkpoints = (await pagesOf("get_checkpoints")).flat();
  deepStrictEqual(checkpoints.map(({ summary }) => Number(summary)), numbers.toReversed());
  const { messages, has_more } = await assistant.call("wait_for_messages");
  deepStrictEqual([messages.length, has_more], [3, true]);

  const newest = await assistant.statusWhere((status) => status.refused_count === 25);
  const older = await assistant.call("get_status", { offset: newest.next_offset });
  deepStrictEqual(
    [...older.refused_frames, ...newest.refused_frames].map(({ id }) => +id),
    numbers,
  );
});

Deno.test("a request stays pending through reading and replying, until it is marked", async () => {
  await using world = pacerelle();
  const assistant = await world.connected();
  const person = world.person();
  const waiting = assistant.call("wait_for_messages");
  const { id } = await person.say("\ufeffhéllo 🥭", { reply_to_message_id: "earlier" });
  const { messages: [message], ...rest } = await waiting;
  const { cursor } = await assistant.call("get_status");
  deepStrictEqual(rest, { status: "messages", cursor, has_more: false, connection: "connected" });
  deepStrictEqual(message, {
    id,
    direction: "incoming",
    sequence: 1,
    conversation_id: "conversation_a",
    from: "user_a",
    from_device_id: "laptop",
    reply_target: "user_a",
    text: "\ufeffhéllo 🥭",
    encrypted: true,
    reply_to_message_id: "earlier",
    attachments: [],
    widget_response: null,
    widget_update: null,
    recorded_at: new Date(message.recorded_at).toISOString(),
    processed_at: null,
  });

  const sent = await assistant.call("send_message", { sourceMessageId: id, text: "on it" });
  const reply = await person.hear();
  deepStrictEqual([reply.text, reply.reply_to_message_id], ["on it", id]);
  deepStrictEqual(sent, {
    ok: true,
    local_id: reply.id,
    conversation_id: "conversation_a",
    to: "user_a",
    delivery_status: "submitted",
  });
  deepStrictEqual((await assistant.call("wait_for_messages")).messages, [message]);
  deepStrictEqual(await assistant.read("conversation://current"), message);

  for (const note of ["done", "again"]) {
    const marked = await assistant.call("mark_processed", { messageId: id, note });
    deepStrictEqual(marked, { ok: true, message_id: id, pending_count: 0 });
  }
  strictEqual((await assistant.call("wait_for_messages", { timeoutMs: 0 })).status, "timeout");
  const [request, answer] = await assistant.call("get_history");
  deepStrictEqual([request.processing_note, answer.delivery_status], ["done", "submitted"]);
});

Deno.test("a cursor pages through the backlog, and a conversation narrows it", async () => {
  await using world = pacerelle();
  const assistant = await world.connected();
  const [a, b] = [world.person(), world.person({ conversation: "b" })];
  for (const [person, text] of [[a, "a1"], [b, "b1"], [a, "a2"]]) await person.say(text);
  await assistant.statusWhere((status) => status.pending_count === 3);

  const first = await assistant.call("wait_for_messages", { limit: 2 });
  const second = await assistant.call("wait_for_messages", { afterCursor: first.cursor });
  const third = await assistant.call("wait_for_messages", {
    afterCursor: second.cursor,
    timeoutMs: 1,
  });
  deepStrictEqual(
    [first, second, third].map((page) => [texts(page.messages), page.has_more]),
    [[["a1", "b1"], true], [["a2"], false], [[], false]],
  );
  strictEqual(third.cursor, second.cursor);
  const narrowed = await assistant.call("wait_for_messages", { conversationId: "b" });
  deepStrictEqual(texts(narrowed.messages), ["b1"]);
  deepStrictEqual(texts(await assistant.call("get_history", { conversationId: "b" })), ["b1"]);
});

Deno.test("a cancelled wait takes nothing with it", async () => {
  await using world = pacerelle();
  const assistant = await world.connected();
  const errors = [];
  assistant.client.onerror = (error) => errors.push(error);
  const cancel = new AbortController();
  const waiting = assistant.call("wait_for_messages", {}, cancel.signal);
  await assistant.call("get_status");
  cancel.abort();
  await rejects(waiting);
  await assistant.call("get_status");
  await world.person().say("still here");
  strictEqual((await assistant.take()).text, "still here");
  deepStrictEqual(errors, []);
});

Deno.test("a reply goes to its source's device, whatever has arrived since", async () => {
  await using world = pacerelle();
  const assistant = await world.connected();
  const [laptop, phone] = [world.person(), world.person({ device: "phone" })];
  const { id } = await laptop.say("first");
  await phone.say("second");
  await assistant.statusWhere((status) => status.pending_count === 2);
  await assistant.call("send_message", { sourceMessageId: id, text: "to the source" });
  await assistant.call("send_message", { text: "to the last seen" });
  deepStrictEqual(texts([await laptop.hear(), await phone.hear()]), [
    "to the source",
    "to the last seen",
  ]);
});

Deno.test("a call that is wrong says why, and sends nothing", async (t) => {
  await using world = pacerelle();
  const assistant = await world.connected();
  const { id } = await world.person().say("one");
  const other = await world.person({ user: "user_b", conversation: "b" }).say("two");
  const { cursor } = await assistant.statusWhere((status) => status.pending_count === 2);
  const send = (input) => ["send_message", { text: "x", ...input }];
  const widget = (widgetJson) => ["send_widget", { sourceMessageId: id, widgetJson }];
  const cases = [
    ["an unknown source", send({ sourceMessageId: "nope" }), /"nope" is not a message/],
    ["another conversation", send({ sourceMessageId: id, conversationId: "b" }), /conflicts/],
    ["another recipient", send({ sourceMessageId: id, to: "user_b" }), /conflicts/],
    [
      "a quote from elsewhere",
      send({ sourceMessageId: id, replyToMessageId: other.id }),
      /conflicts/,
    ],
    ["no target among several", send({}), /ambiguous/],
    [
      "a misspelt argument",
      send({ conversationId: "b", source: id }),
      /takes text, sourceMessageId/,
    ],
    ["an unknown conversation", send({ conversationId: "c" }), /No message has come/],
    ["someone who never wrote", send({ conversationId: "b", to: "c" }), /no encrypted session/],
    ["another group", send({ conversationId: "b", to: "group:c" }), /not the group/],
    ["a group with no key", send({ conversationId: "b", to: "group:b" }), /not been given the key/],
    ["too long a text", send({ sourceMessageId: id, text: "x".repeat(11e6) }), /longer than/],
    ["a widget that is not JSON", widget("{"), /not a JSON object/],
    ["a widget with no title", widget({ kind: "confirm", spec: {} }), /spec\.title/],
    ["an unknown kind of widget", widget({ kind: "dial", spec: { title: "t" } }), /\(kind: /],
    ["a choice with no options", widget({ kind: "choice", spec: { title: "t" } }), /spec\.options/],
    ["an empty form", widget({ kind: "form", spec: { title: "t", fields: [] } }), /spec\.fields/],
    ["dismissing no send", ["dismiss_send", { localId: id }], /not a send/],
    ["marking an unknown id", ["mark_processed", { messageId: "nope" }], /not a message/],
    ["too high a limit", ["wait_for_messages", { limit: 51 }], /limit/],
    ["too long a wait", ["wait_for_messages", { timeoutMs: 30_001 }], /timeoutMs/],
    ["another inbox's cursor", ["wait_for_messages", { afterCursor: "abc:1" }], /not a cursor/],
    [
      "a cursor from the future",
      ["wait_for_messages", { afterCursor: `${cursor}0` }],
      /not a cursor/,
    ],
    [
      "a checkpoint for an unknown source",
      ["save_checkpoint", { sourceMessageId: "nope", summary: "s", nextAction: "n" }],
      /not a message/,
    ],
  ];
  for (const [mistake, [tool, input], complaint] of cases) {
    await t.step(mistake, () => rejects(assistant.call(tool, input), complaint));
  }
  deepStrictEqual(world.gateway.sent, []);
  strictEqual((await assistant.call("get_history")).length, 2);
});

Deno.test("a widget goes out whole, and its answer is pending until it is marked", async () => {
  await using world = pacerelle();
  const assistant = await world.connected();
  const person = world.person();
  const group = new Group(world.gateway, person);
  await group.rotate();
  await group.say("ask us");
  const sourceMessageId = (await assistant.take()).id;
  const widgetJson = `{"kind":"confirm","spec":{"title":"Ship?","novel":12345678901234567890}}`;
  const { widget_id: ref, kind } = await assistant.call("send_widget", {
    sourceMessageId,
    widgetJson,
  });
  strictEqual(kind, "confirm");
  strictEqual(
    (await group.hear()).text,
    `{"type":"widget.standard","v":1,"id":"${ref}",${widgetJson.slice(1)}`,
  );

  const { id } = await group.say({ type: "widget.response", id: "r", ref, value: false });
  await group.say("and some text");
  await assistant.statusWhere((status) => status.pending_count === 2);
  const { message_id, value } = await assistant.read("widget://pending");
  deepStrictEqual([message_id, value], [id, false]);
  strictEqual((await assistant.take()).text, "Widget response");
  deepStrictEqual(await assistant.read("widget://pending"), { status: "empty" });
});

Deno.test("history keeps 50 processed requests, 50 replies and a checkpoint's source", async () => {
  await using world = pacerelle();
  const assistant = await world.connected();
  const person = world.person();
  for (let n = 0; n < 55; n++) {
    const { id: sourceMessageId } = await person.say(`in ${n}`);
    await assistant.take();
    if (n === 0) {
      await assistant.call("save_checkpoint", { sourceMessageId, summary: "s", nextAction: "n" });
    }
    await assistant.call("send_message", { sourceMessageId, text: `out ${n}` });
  }
  const recent = Array.from({ length: 50 }, (_, n) => [`in ${n + 5}`, `out ${n + 5}`]).flat();
  deepStrictEqual(texts(await assistant.call("get_history", { limit: 200 })), ["in 0", ...recent]);
  deepStrictEqual(texts(await assistant.call("get_history", { limit: 2 })), ["in 54", "out 54"]);
});

Deno.test("a second session resumes from the checkpoint of one that was killed", async () => {
  await using world = pacerelle();
  const first = await world.connected();
  const person = world.person();
  const { id: sourceMessageId } = await person.say("write the report");
  await first.call("wait_for_messages");
  const work = {
    sourceMessageId,
    summary: "drafted",
    nextAction: "ask",
    hostSessionLabel: "Report",
  };
  const saved = await first.call("save_checkpoint", work);
  const before = await first.call("get_status");
  await first.kill();

  const second = await world.connected();
  const after = await second.call("get_status");
  deepStrictEqual([before.new_identity, after.new_identity], [true, false]);
  strictEqual(after.verification_code, before.verification_code);
  deepStrictEqual(await second.call("get_checkpoints"), [{
    source_message_id: sourceMessageId,
    conversation_id: "conversation_a",
    summary: "drafted",
    next_action: "ask",
    host_session_label: "Report",
    status: "active",
    updated_at: saved.updated_at,
  }]);
  await second.call("send_message", { sourceMessageId, text: "here it is" });
  strictEqual((await person.hear()).text, "here it is");

  await second.call("save_checkpoint", { ...work, status: "completed" });
  deepStrictEqual(await second.call("get_checkpoints"), []);
  ok((await second.call("get_checkpoints", { includeCompleted: true })).length === 1);
  strictEqual((await second.take()).id, sourceMessageId);
});
