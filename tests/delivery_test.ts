import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { filesIn, newMachine } from "./support/signing_in.ts";

const [FIRST, SECOND] = ["https://example.com/a", "https://example.com/b"];
const KEY = "k".repeat(40);

async function connected(settings = {}) {
  const setup = newMachine(settings);
  await setup.connect();
  const run = (...args) => setup.machine.run(args, { stdin: `\ufeff${KEY}\r\n` });
  return {
    ...setup,
    run,
    json: async (...args) => JSON.parse((await run(...args, "--json")).stdout),
    live: () => setup.papaya.directory.connections.slice(1).filter(({ revoked }) => !revoked),
    stores: (text) => Object.values(filesIn(setup.machine.home)).join().includes(text),
  };
}

Deno.test("a webhook's secret is shown once, and clearing it ends the delivery", async () => {
  await using it = await connected();
  const [connection] = it.papaya.directory.connections;
  strictEqual((await it.run("webhook", "set", "http://example.com")).code, 1);
  const { secret } = await it.json("webhook", "set", FIRST);
  match(secret, /^whsec_[\w+/]{43}=$/);
  deepStrictEqual([connection.deliverySecret, connection.declarations.at(-1).delivery_target], [
    secret,
    FIRST,
  ]);
  ok(!it.stores(secret));
  deepStrictEqual(await it.json("webhook", "clear"), {
    connection_id: connection.id,
    has_delivery_secret: false,
  });
});

Deno.test("on a server without secrets, a webhook and a trigger are taken back", async () => {
  await using it = await connected({ oldServer: true });
  strictEqual((await it.run("webhook", "set", FIRST)).code, 1);
  strictEqual(it.papaya.directory.connections[0].declarations.at(-1).capabilities.delivery, "pull");
  strictEqual((await it.run("trigger", "set", FIRST)).code, 1);
  deepStrictEqual([it.live(), it.config().triggers], [[], undefined]);
});

Deno.test("a trigger is replaced only by one that works, and its key is never stored", async () => {
  await using it = await connected();
  match((await it.run("trigger", "set", FIRST)).stdout, /You pay for each run/);
  const { connection_id } = await it.json("trigger", "set", FIRST, "--answer-mentions");
  const refusal = it.papaya.faults.add({ route: "answerer", status: 403 });
  strictEqual((await it.run("trigger", "set", FIRST, "--answer-mentions")).code, 1);
  refusal.remove();
  deepStrictEqual(it.live().map(({ id, deliverySecret }) => [id, deliverySecret]), [[
    connection_id,
    KEY,
  ]]);
  ok(!it.stores(KEY) && !it.stores(it.live()[0].token));

  await it.run("trigger", "set", SECOND);
  const states = async () =>
    (await it.json("trigger", "list")).map((row) => [row.papaya_check, row.answers_mentions]);
  it.papaya.directory.revoke(it.live()[1]);
  deepStrictEqual(await states(), [["reported", true], ["gone", false]]);
  deepStrictEqual(await it.json("trigger", "clear", SECOND), [SECOND]);

  await it.run("logout");
  deepStrictEqual(await states(), [["unchecked", true]]);
  await it.connect();
  await it.run("logout", "--revoke");
  deepStrictEqual([it.live(), it.config().triggers], [[], undefined]);
});
