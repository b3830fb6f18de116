import { deepStrictEqual, match, ok, rejects, strictEqual } from "node:assert";
import { basename, dirname } from "pathe";
import { exists } from "../src/lib/files.ts";
import { ROOT } from "../tools/build.ts";
import { Assistant } from "../tools/local-pacerelle/assistant.ts";
import { SharedKey, utf8 } from "../tools/local-pacerelle/cipher.ts";
import { Machine } from "../tools/machine.ts";
import { assertMode } from "./support/modes.ts";
import { has } from "./support/needs.ts";
import { filesHolding, pacerelle } from "./support/pacerelle.ts";

const PNG = Uint8Array.fromHex("89504e470d0a1a0a0000000d");
const file = (name, bytes, mime = "application/x-test") => ({ name, mime, bytes });

async function received(world, assistant, ...files) {
  const { id: messageId, attachments } = await world.person().share("see this", ...files);
  await world.allAcknowledged();
  const open = (index, input?) =>
    assistant.content("get_attachment", {
      messageId,
      attachmentId: attachments[index].id,
      ...input,
    });
  return { messageId, attachments, open };
}

Deno.test("an image or a small text comes back as content, and its key is never shown", async () => {
  await using world = pacerelle();
  const assistant = await world.connected();
  const files = [file("plan.jpg", PNG, "image/jpeg"), file("notes", utf8("héllo"))];
  const { messageId, attachments, open } = await received(world, assistant, ...files);
  const shown = (await assistant.read("conversation://current")).attachments;
  deepStrictEqual(shown[0], { ...attachments[0], name: "plan.jpg", mime: "image/jpeg" });
  deepStrictEqual((await open(0))[1], {
    type: "image",
    mimeType: "image/png",
    data: PNG.toBase64(),
  });
  deepStrictEqual((await open(1))[1], { type: "text", text: "héllo" });
  await rejects(assistant.call("get_attachment", { messageId }), /attachmentId/);
  deepStrictEqual(filesHolding(world.machine.root, "héllo"), []);
});

Deno.test("anything else is a private file that the sender cannot place, until it is processed", async () => {
  await using world = pacerelle();
  const first = await world.connected();
  const bytes = utf8("\0quince-and-medlar");
  const names = ["../../../.bashrc", "C:\\run.exe", "/etc/report.PDF"];
  const files = [
    ...names.map((name) => file(name, bytes)),
    file("long.txt", utf8("x".repeat(40_001))),
  ];
  const { messageId, open } = await received(world, first, ...files);
  const paths = [];
  for (const index of files.keys()) paths.push(JSON.parse((await open(index))[0].text).path);
  deepStrictEqual(paths.map((path) => basename(path)), [
    "1-0.bin",
    "1-1.bin",
    "1-2.pdf",
    "1-3.txt",
  ]);
  for (const [index, path] of paths.entries()) {
    strictEqual(dirname(dirname(path)), `${world.storeRoot}/inboxes`);
    deepStrictEqual(Deno.readFileSync(path), files[index].bytes);
    assertMode(path, 0o600);
  }
  await first.kill();

  const second = await world.connected();
  ok(paths.every(exists));
  await second.call("send_file", { path: paths[2] });
  await second.call("mark_processed", { messageId });
  deepStrictEqual([paths.filter(exists), filesHolding(world.machine.root, "quince-and-medlar")], [
    [],
    [],
  ]);
});

Deno.test("an attachment that is changed, missing or too large is refused", async (t) => {
  await using world = pacerelle();
  const { blobs } = world.gateway;
  const assistant = await world.connected();
  const { attachments: [{ blob_id }], open } = await received(world, assistant, file("a", PNG));
  const cases = [
    ["changed", () => blobs.get(blob_id)[0] ^= 1, /not the file that the sender encrypted/],
    ["larger than it says", () => blobs.set(blob_id, new Uint8Array(26 * 2 ** 20)), /25 MiB/],
    ["missing", () => blobs.clear(), /answered 404/],
  ];
  for (const [name, cause, complaint, feature] of cases) {
    if (feature && !has(feature)) continue;
    await t.step(name, async () => {
      cause();
      await rejects(open(0), complaint);
    });
  }
});

Deno.test("send_file shows the gateway only a size, and refuses what should not leave", async (t) => {
  await using world = pacerelle();
  const { machine, gateway } = world;
  const assistant = await world.connected();
  const person = world.person({ archiveKey: new SharedKey() });
  await person.say("send it");
  await assistant.take();
  const path = machine.write(`${machine.userHome}/salaries.csv`, "quince,1");
  await assistant.call("send_file", { path, text: "here" });
  const reply = await person.hear();
  deepStrictEqual(await person.filesIn(reply), [
    file("salaries.csv", utf8("quince,1"), "text/csv"),
  ]);
  strictEqual(await person.readArchive(reply), reply.text);
  ok(!/salaries|csv/.test(JSON.stringify(reply.attachments)));
  const { text, attachments } = (await assistant.call("get_history")).at(-1);
  deepStrictEqual([text, attachments], ["here", [{
    name: "salaries.csv",
    mime: "text/csv",
    size: 8,
  }]]);

  if (has("symbolic links")) Deno.symlinkSync(world.storeFile("inbox.key"), `${machine.work}/link`);
  Deno.truncateSync(path, 25 * 2 ** 20 + 1);
  const cases = [
    ["a relative path", "salaries.csv", /not an absolute path/],
    ["no file", `${path}.gone`, /cannot be read \(.*os error 2/],
    ["a folder", machine.work, /not a regular file/],
    ["too large a file", path, /larger than 25 MiB/],
    ["a hidden file", machine.write(`${machine.work}/.env`, "KEY=1"), /is hidden/],
    ["a hidden folder", machine.write(`${machine.userHome}/.ssh/id`, "key"), /is hidden/],
    ["the store's key", world.storeFile("inbox.key"), /this server's store/],
    ["a link to that", `${machine.work}/link`, /this server's store/, "symbolic links"],
    ["its own environment", "/proc/self/environ", /is empty|cannot be read/, "Linux"],
  ];
  for (const [name, path, complaint, feature] of cases) {
    if (feature && !has(feature)) continue;
    await t.step(name, () => rejects(assistant.call("send_file", { path }), complaint));
  }
  deepStrictEqual([gateway.blobs.size, gateway.sent.length], [1, 1]);
});

Deno.test("deno task pacerelle keeps its set-up between runs, and shows widgets and files", async () => {
  await using machine = new Machine();
  // The script's packages are already in this cache.
  const info = await new Deno.Command(Deno.execPath(), { args: ["info", "--json"] }).output();
  const env = { DENO_DIR: JSON.parse(new TextDecoder().decode(info.stdout)).denoDir };
  async function start() {
    const args = [
      "run",
      "-A",
      "--cached-only",
      "tools/local-pacerelle/main.ts",
      `${machine.root}/local`,
    ];
    const started = machine.start(args, { program: Deno.execPath(), cwd: ROOT, env });
    await started.shows(/Type a message/);
    const lines = started.stdout.matchAll(/^(PACERELLE_\w+)=(.*)$/gm);
    return [started, Object.fromEntries(lines.map(([, name, value]) => [name, value]))];
  }
  const [first, variables] = await start();
  Object.assign(machine.env, variables);
  await using assistant = await Assistant.connected(machine);
  await first.write("hello\n");
  await assistant.take();
  await first.closeStdin();
  await first.finished;

  const [second, again] = await start();
  deepStrictEqual(again, variables);
  const spec = { title: "Which?", options: [{ id: "a", label: "The first" }] };
  await assistant.call("send_widget", { widgetJson: { kind: "choice", spec } });
  await second.shows(/agent: \[choice\] Which\?\n {2}a: The first\n {2}Reply with \/answer/);
  const path = machine.write(`${machine.work}/notes.txt`, "notes");
  await second.write(`/answer a\n/file ${path}\n`);
  strictEqual((await assistant.take()).widget_response.value, "a");
  const { id: messageId } = await assistant.take();
  match((await assistant.content("get_attachment", { messageId }))[1].text, /^notes$/);
  await assistant.call("send_file", { path });
  strictEqual(Deno.readTextFileSync((await second.shows(/\[file\] (.*)\n/))[1]), "notes");
  ok(!exists(`${machine.userHome}/.pacerelle`));
});
