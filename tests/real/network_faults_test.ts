/**
 * One fault at each request of a job, and of a session's turn, over both versions of HTTP.
 *
 * A seed picks each request's fault: `SEED=7` replays a run, and `FAULTS=all` tries every one.
 */

import { deepStrictEqual, match, ok, rejects, strictEqual } from "node:assert";
import * as fc from "fast-check";
import { until } from "../../tools/machine.ts";
import { certificates } from "../support/certificates.ts";
import { McpHost } from "../support/mcp_host.ts";
import { proxied } from "../support/proxied.ts";
import { eventIdsIn } from "../support/sessions.ts";

const SEED = Number(Deno.env.get("SEED") ?? 1);
const AT_ONCE = 6;
const PROTOCOLS = [["HTTP/1.1", undefined], ["HTTP/2", await certificates()]];

const eitherSide = (fault) => [fault, { ...fault, after: true }];
const FAULTS = [
  ...eitherSide({ kind: "cut" }),
  ...eitherSide({ kind: "black hole" }),
  ...eitherSide({ kind: "stall", ms: 4500 }),
  ...[200, 403, 404, 502].flatMap((status) => eitherSide({ kind: "page", status })),
  { kind: "page", status: 401, json: { detail: "Not authenticated" } },
  { kind: "page", status: 429, headers: { "retry-after": "1" } },
  { kind: "redirect" },
];

async function job(it) {
  const { papaya } = it;
  const dispatched = papaya.jobs.queue({ prompt: "Go" });
  const listener = it.machine.start(["listen", "--run", "harness", "--poll-interval", "2"]);
  const first = papaya.events.assign();
  const finished = (event) =>
    until(
      () =>
        it.endings().some(({ subject, change }) =>
          subject === event.subject && change === "holder"
        ),
      () => `a release of event ${event.id}:\n${listener.stderr}${listener.stdout}`,
      45_000,
    );
  await finished(first);
  // A job's prompt is shown only once, so one whose claim was granted unheard can only be named.
  const isNamed = () => listener.stderr.includes(`${dispatched.fields.id} did not run here`);
  await until(
    () => dispatched.results.length || isNamed(),
    () => `a result:\n${listener.stderr}`,
    45_000,
  );
  const second = papaya.events.assign();
  await finished(second);
  await it.acked();
  deepStrictEqual(
    it.lines("runs").sort(),
    [`event-${first.id}`, `event-${second.id}`, ...isNamed() ? [] : [dispatched.fields.id]].sort(),
  );
  if (!isNamed()) strictEqual(dispatched.status, "completed");
  strictEqual((await listener.kill()).code, 0);
}

/** Returns the message's id, or nothing if the host could not learn whether it was posted. */
async function tryToPost(host, content, { proxy }, mayHang) {
  const probes = () => proxy.seen.filter((name) => name === "HEAD /").length;
  const before = probes();
  const params = { name: "post_message", arguments: { content } };
  await host.send({ id: content, method: "tools/call", params });
  const answer = () => host.messages.find(({ id }) => id === content);
  await until(() => answer() || mayHang && probes() > before);
  const { result, error } = answer() ?? {};
  if (result) return JSON.parse(result.content[0].text).id;
  if (error) match(error.message, /may have been carried out/);
  else await host.send({ method: "notifications/cancelled", params: { requestId: content } });
}

async function turn(it, mayHang) {
  const { papaya } = it;
  const host = await McpHost.open(it.machine, ["--plugin"]);
  await host.hook("UserPromptSubmit", "s");
  await until(async () => (await host.toolNames()).includes("post_message"));
  const ids = [];
  for (const content of ["One", "Two", "Three"]) {
    ids.push(await tryToPost(host, content, it, mayHang));
  }
  const id = ids.findLast(Boolean);
  ok(ids.filter(Boolean).length >= (mayHang ? 1 : 2), "one fault failed several calls");
  await until(() => papaya.requestsTo("/events").some(({ status }) => status === 200));
  const reply = papaya.events.mention({ subject: `thread:${id}` });
  const shown = await until(async () => {
    const ids = eventIdsIn(await host.call("papaya_inbox").catch(() => ""));
    return ids.length && ids;
  });
  deepStrictEqual(shown, [reply.id]);
  const { messages } = papaya.content;
  strictEqual(new Set(messages.map(({ content }) => content)).size, messages.length);
  ok(ids.every((id) => !id || messages.some((message) => message.id === id)));
  strictEqual((await host.close()).code, 0);
}

/** Each kind of request that a run without faults makes, with a fault for it. */
async function casesOf(scenario, tls) {
  await using it = proxied({ tls });
  await scenario(it, false);
  const names = [...new Set(it.proxy.seen)].sort();
  ok(names.length >= 8, names.join());
  if (Deno.env.get("FAULTS") === "all") {
    return names.flatMap((name) => FAULTS.map((fault) => ({ name, fault })));
  }
  const choice = fc.shuffledSubarray(FAULTS, { minLength: 2, maxLength: 2 });
  return (await fc.sample(fc.noBias(choice), {
    seed: SEED + (tls ? 1000 : 0),
    numRuns: names.length,
  }))
    .flatMap((faults, at) => faults.map((fault) => ({ name: names[at], fault })));
}

for (const [protocol, tls] of PROTOCOLS) {
  for (const [what, scenario] of [["a job", job], ["a session's turn", turn]]) {
    Deno.test(`no fault at any request of ${what} doubles, loses or stops anything (${protocol})`, async () => {
      const cases = await casesOf(scenario, tls);
      const [total, failures] = [cases.length, []];
      let hits = 0;
      const work = async () => {
        for (let next; (next = cases.pop());) {
          const { name, fault } = next;
          await using it = proxied({ tls });
          const given = it.proxy.once(name, fault);
          // Over HTTP/1.1 nothing tells a dead connection from a tool at work, so the host gives up.
          const mayHang = !tls && fault.kind === "black hole";
          await scenario(it, mayHang).catch((error) => {
            failures.push(`SEED=${SEED}: ${JSON.stringify(fault)} at ${name}: ${error.message}`);
          });
          hits += Number(given.hit);
        }
      };
      await Promise.all(Array.from({ length: AT_ONCE }, work));
      ok(failures.length === 0, failures.join("\n\n"));
      ok(hits >= total * 0.8, `only ${hits} of ${total} faults were met`);
    });
  }

  Deno.test(`after a black hole the next event runs within a poll and 10 s, and the running job lives (${protocol})`, async () => {
    await using it = proxied({ tls, settings: { leaseTtlSeconds: 24 } });
    const { papaya, proxy } = it;
    it.harness(`[ "$PAPAYA_JOB_ID" != event-1 ] || gate go`);
    const listener = await it.listen(["--poll-interval", "2", "--max-concurrent", "2"]);
    const running = papaya.events.assign();
    await it.ran(1);
    proxy.blackHole();
    papaya.events.dm();
    await until(() => it.runs().length === 2, () => `the next run:\n${listener.stderr}`, 12_000);
    const changes = () =>
      papaya.leases.history.filter(({ subject }) => subject === running.subject);
    await until(() => changes().some(({ change }) => change === "renewed"));
    it.open("go");
    await it.ended(2);
    deepStrictEqual([it.runs().length, changes().at(-1).change], [2, "holder"]);
  });
}

Deno.test("over HTTP/2 a tool call in a black hole fails as uncertain, and the next one works", async () => {
  await using it = proxied({ tls: PROTOCOLS[1][1] });
  const host = await McpHost.open(it.machine, ["--no-hub"]);
  await host.call("whoami");
  it.proxy.blackHole();
  await rejects(host.call("whoami"), /stopped answering.*may have been carried out/);
  match(await host.call("whoami"), /connection/);
});

Deno.test("a backlog that no single request could carry arrives over a slow link", async () => {
  await using it = proxied();
  const { events } = it.papaya;
  it.proxy.bytesPerSecond = 2e6 / 8;
  for (let n = 0; n < 170; n++) {
    const text = crypto.getRandomValues(new Uint8Array(37_500)).toBase64();
    events.append({ kind: "work_item.status_changed", payload: { text } });
  }
  const last = events.assign();
  const { code, stderr } = await it.once();
  strictEqual(code, 0, stderr);
  deepStrictEqual(it.runs(), [last.id]);
});
