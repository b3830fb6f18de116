/** Sessions and listeners, ours and the Python client's, that work on the same events. */

import { deepStrictEqual, match, strictEqual } from "node:assert";
import { joinCommand } from "../src/lib/shell.ts";
import { writeConnectedHome } from "../tools/connected.ts";
import { Machine, until } from "../tools/machine.ts";
import { connectedMachine } from "./support/connected_machine.ts";
import { McpHost } from "./support/mcp_host.ts";
import { described, pendingIn, post } from "./support/sessions.ts";

/** The events that listeners have finished. */
const ran = (papaya) =>
  papaya.leases.history.filter(({ change }) => change === "holder")
    .flatMap(({ sessionId }) => /-e(\d+)-l-/.exec(sessionId)?.[1] ?? []).map(Number);

function otherMachine(papaya) {
  const machine = new Machine({ PAPAYA_API_URL: papaya.url });
  writeConnectedHome(machine.home, papaya, papaya.connect());
  return machine;
}

const LISTEN = ["listen", "--run", joinCommand([Deno.execPath(), "--version"])];
const outbid = (papaya, { id }) =>
  until(() =>
    papaya.requestsTo("/reserve").some((each) => JSON.stringify(each.body).includes(`-e${id}-l-`))
  );

Deno.test("a comment that came while a session held its item runs once the person quits", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  await using other = otherMachine(papaya);
  const host = await McpHost.open(machine);
  await host.call("reserve_subject", { subject: "work_item:1" });
  const comment = papaya.events.comment({ subject: "work_item:1" });
  other.start(LISTEN);
  await outbid(papaya, comment);
  await host.close();
  await until(() => ran(papaya).includes(comment.id));
});

Deno.test("what a Python listener finished is not run again, and what came during its run is", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const python = papaya.connect();
  let during;
  for (let count = 0; count < 10; count++) {
    const { subject } = papaya.events.assign();
    papaya.events.comment({ subject });
    papaya.leases.reserve(python, subject, "box-l-0a1b2c3d");
    during ??= papaya.events.comment({ subject });
    papaya.leases.end(subject, "holder");
  }
  papaya.leases.holds.clear();
  await machine.run([...LISTEN, "--once"]);
  deepStrictEqual(ran(papaya), [during.id]);
});

Deno.test("three replies that one answer finished do not run on another machine", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  await using other = otherMachine(papaya);
  const host = await McpHost.open(machine);
  const subject = await post(host);
  const replies = [1, 2, 3].map(() => papaya.events.mention({ subject }));
  await pendingIn(host, 3);
  await host.call("papaya_inbox");
  const listener = other.start(LISTEN);
  await outbid(papaya, replies[0]);
  const slow = papaya.faults.add({ route: "/subjects/reserve", bodyIncludes: "-g-", hang: true });
  const unseen = papaya.events.mention({ subject });
  await post(host, subject);
  // The listener hears of the release before the session can announce the other two.
  await until(() => /already finished/.test(listener.stdout + listener.stderr));
  slow.remove();
  await until(() => ran(papaya).includes(unseen.id));
  deepStrictEqual(ran(papaya), [unseen.id]);
});

for (const answered of [false, true]) {
  Deno.test(`marking an assignment processed releases it, ${answered ? "after" : "without"} a comment`, async () => {
    await using setup = connectedMachine();
    const { machine, papaya } = setup;
    const host = await McpHost.open(machine);
    await host.call("papaya_on_call");
    const { id, subject } = papaya.events.assign();
    await host.call("papaya_wait");
    if (answered) {
      await host.call("create_work_item_comment", {
        work_item_id: subject.split(":")[1],
        content: "Done",
      });
      await pendingIn(host, 0);
    }
    match(await host.call("papaya_mark_processed", { event_id: id }), /is processed/);
    strictEqual(papaya.leases.history.at(-1).change, "holder");
    deepStrictEqual((await described(host)).reservations, []);
  });
}

Deno.test("with no listener on call, a session hears a reply and leaves it to the hosted agent", async () => {
  await using setup = connectedMachine();
  const { machine, papaya, connection } = setup;
  connection.pulledAt = undefined;
  const host = await McpHost.open(machine);
  papaya.events.mention({ subject: await post(host), text: "Use Postgres." });
  match(await host.call("papaya_wait"), /> Use Postgres.\nPapaya's hosted agent is answering/);
  deepStrictEqual(papaya.leases.history, []);
});
