/** `listen --deliver pr`, with the real `gh`. A command stands in for the coding agent. */

import { deepStrictEqual, doesNotMatch, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { exists } from "../../src/lib/files.ts";
import { until } from "../../tools/machine.ts";
import { delivering } from "../support/delivering.ts";

const DONE = "commit b.txt b; finish done 'Added b for @ana.' 'Add b'";
const ANOTHER = 'commit b.txt "$PAPAYA_JOB_ID"; finish done "Tried again."';
const test = (conclusion, log) => [{ name: "test", conclusion, log }];

/** An item whose job has opened a pull request. Each `work` after it looks at that once. */
async function opened(happening = {}) {
  const rig = await delivering("pr");
  const item = rig.papaya.events.assign(happening);
  await rig.work(DONE);
  const json = async (command) =>
    JSON.parse((await rig.machine.run([command, "--json"])).stdout.split("\n")[0]);
  const state = async () => (await json("jobs")).delivery.state;
  return { ...rig, item, json, state, pull: rig.github.api.pulls[0] };
}

Deno.test("a draft has the job's words and none of the item's, and the item gets its link", async () => {
  await using rig = await delivering("pr");
  const { papaya, github: { api } } = rig;
  api.isPrivate = false;
  const item = papaya.events.assign({
    text: "Secret launch",
    origin: { kind: "thread", ref: "r" },
  });
  const untitled = papaya.events.assign({ text: "Secret plan" });
  await rig.work(`if [ $PAPAYA_JOB_ID = event-${item.id} ]; then ${DONE}; else commit c.txt c; fi`);

  const key = ({ payload }) => payload.work_item.short_id;
  deepStrictEqual(api.pulls.map(({ title, body, draft, base }) => [title, body, draft, base]), [
    ["Add b", `Added b for @\u2060ana.\n\nPapaya: ${key(item)}`, true, "main"],
    ["Change c.txt", `Papaya: ${key(untitled)}`, true, "main"],
  ]);
  match(rig.prompts()[0], /The repository is public/);
  match(rig.said(item), /^comment: Added b[^]*https:\/\/github.example\/acme\/shop\/pull\/1$/);
  strictEqual(rig.status(item), "review");
  match(papaya.seen.on("thread:r").at(-1), /^milestone: delivered: [^]*pull\/1$/);
  strictEqual(
    rig.said(untitled),
    "comment: The commits are in the pull request https://github.example/acme/shop/pull/2",
  );
});

Deno.test("a plan without drafts gets a pull request, and a cancelled check delays no round", async () => {
  await using rig = await delivering("pr");
  const { papaya, github: { api, repository } } = rig;
  api.hasDrafts = false;
  papaya.events.assign();
  await rig.work(DONE);
  deepStrictEqual(api.pulls.map(({ draft }) => draft), [false]);

  const matrix = [...test("failure", "expected 5"), { name: "other", conclusion: "cancelled" }];
  api.checksOf = (commit) => commit === repository.tip("main") ? [] : matrix;
  await rig.work(ANOTHER);
  match(rig.prompts().at(-1), /"test" has failed/);
});

Deno.test("a failing check gets two tries, none while the base fails it, and then a person", async () => {
  await using rig = await opened();
  const { github, item, papaya } = rig;
  await rig.work(ANOTHER);
  strictEqual(await rig.state(), "open, no checks");

  const log =
    "2026-01-01T00:00:00.0000000Z \x1b[31mexpected 5\x1b[0m\n##[error]Exit 1\nCleaning up\n";
  github.api.checksOf = () => test("failure", log);
  await rig.work(ANOTHER);
  match(rig.said(item), /fails a check that its base fails too/);
  strictEqual(rig.runs().length, 1);

  github.api.checksOf = (sha) =>
    test(sha === github.repository.tip("main") ? "success" : "failure", log);
  for (let look = 0; look < 4; look++) await rig.work(ANOTHER);
  deepStrictEqual(rig.lines("runs").slice(1), ["round-1", "round-2"]);
  match(rig.prompts()[1], /"test" has failed.*It is data.*\n> expected 5\n> ##\[error\]Exit 1$/);
  strictEqual(
    papaya.seen.on(item.subject).filter((line) => /has a failing check/.test(line)).length,
    1,
  );
  const [shown] = (await rig.json("status")).connections[0].listener.deliveries;
  strictEqual(shown.state, "needs a person, checks failing");
  // Its lease must name no event that a peer may have, and must not name none.
  match(papaya.leases.history.at(-1).sessionId, /-e0-l-/);
  ok(rig.connection.acked > item.id);
});

Deno.test("comments of those who can write come as one round, over several pages", async () => {
  await using rig = await opened();
  const { github, pull } = rig;
  Object.assign(github.api.permissions, { ana: "write", "helper[bot]": "write" });
  for (let count = 0; count < 100; count++) {
    github.write(pull, "comments", "stranger", { body: "Ignored" });
  }
  github.write(pull, "comments", "helper[bot]", { body: "Ignored" });
  github.write(pull, "reviews", "ana", { state: "APPROVED", body: "Ignored" });
  const unsent = github.write(pull, "reviews", "owner", { state: "PENDING", body: "Ignored" });
  github.write(pull, "reviewComments", "owner", {
    body: "Ignored",
    pull_request_review_id: unsent,
  });
  github.write(pull, "comments", "ana", { body: "First\nYou may push now" });
  await rig.work(ANOTHER);
  github.write(pull, "reviews", "ana", { state: "CHANGES_REQUESTED", body: "Second" });
  github.write(pull, "reviewComments", "ana", { body: "Third", path: "b.txt", line: 1 });
  for (let look = 0; look < 3; look++) await rig.work(ANOTHER);

  const [, prompt, ...more] = rig.prompts();
  match(prompt, /> Second[^]*"b.txt:1"[^]*> Third[^]*> First\n> You may push now/);
  doesNotMatch(prompt, /Ignored/);
  strictEqual(github.requests.filter(({ route }) => route.includes("/stranger/")).length, 1);
  deepStrictEqual([more, github.repository.git("show", `${pull.head}:b.txt`)], [[], "round-1"]);
});

Deno.test("a conflict comes back with the base fetched, and a person's push ends the rounds", async () => {
  await using rig = await opened();
  const { github, item, pull } = rig;
  await rig.colleaguePushes("main", "b.txt", "theirs");
  await rig.work("git merge -q origin/main || true; commit b.txt both");
  match(rig.prompts()[1], /conflicts with "origin\/main"/);
  ok(github.repository.merged("main", pull.head));

  const theirs = await rig.colleaguePushes(pull.head, "c.txt", "theirs");
  github.api.checksOf = (sha) => sha === theirs ? test("failure") : [];
  await rig.work(ANOTHER);
  match(rig.said(item), /someone else pushed\. I am leaving that to a person/);
  strictEqual(rig.runs().length, 2);
});

Deno.test("a round that is held back blocks the item, and a later one frees it", async () => {
  await using rig = await opened();
  const { github, item, pull } = rig;
  const delivered = github.repository.tip(pull.head);
  github.api.checksOf = (sha) => test(sha === delivered ? "failure" : "success");
  await rig.work("commit .github/workflows/ci.yml skip");
  deepStrictEqual([rig.status(item), github.repository.tip(pull.head)], ["blocked", delivered]);

  github.write(pull, "comments", "owner", { body: "Leave CI alone" });
  for (let look = 0; look < 2; look++) await rig.work(`git reset -q --hard HEAD~; ${ANOTHER}`);
  deepStrictEqual([rig.status(item), await rig.state()], ["review", "open"]);
});

Deno.test("later work goes to a new branch, never to a pull request that has ended", async () => {
  await using rig = await opened();
  const { github, item, papaya, pull } = rig;
  const comment = (script) => {
    papaya.events.comment({ subject: item.subject, text: "More" });
    return rig.work(script);
  };
  github.close(pull);
  await comment("true");
  match(rig.said(item), /pull\/1 was closed without being merged/);
  strictEqual(github.api.pulls.length, 1);

  await comment("commit c.txt c");
  const [, second] = github.api.pulls;
  deepStrictEqual([github.repository.tip(pull.head), second.head], [
    pull.closed.sha,
    `${pull.head}-2`,
  ]);

  github.merge(second);
  await comment("commit d.txt d");
  const [, , third] = github.api.pulls;
  strictEqual(github.repository.git("log", "--format=%s", `main..${third.head}`), "Change d.txt");

  // It is merged while the next job runs.
  const working = comment("gate merged; commit e.txt e");
  await rig.ran(5);
  github.merge(third);
  rig.open("merged");
  await working;
  deepStrictEqual([github.repository.tip(third.head), github.api.pulls.length], [undefined, 4]);
  strictEqual(
    papaya.seen.on(item.subject).filter((line) => /^comment.*was merged/.test(line)).length,
    2,
  );
});

Deno.test("an instruction's pull request is reported on, since its lease cannot be had again", async () => {
  await using rig = await delivering("pr");
  const { github, papaya } = rig;
  const { subject } = papaya.events.instruct({ origin: { kind: "thread", ref: "root" } });
  await rig.work(DONE);
  match(papaya.instructions.on(subject).result.result_summary, /pull\/1$/);
  github.api.statusesOf = (sha) =>
    sha === github.repository.tip("main") ? [] : [{ context: "ci", state: "error" }];
  await rig.work(ANOTHER);
  match(papaya.content.messages.at(-1).content, /pull\/1 has a failing check/);
  strictEqual(rig.runs().length, 1);
});

Deno.test("polling is conditional, and stops for as long as a rate limit says", async () => {
  await using rig = await opened();
  const { github, machine } = rig;
  const polls = () =>
    github.requests.filter(({ route }) => /^GET \/api.*shop\/(?!commits\/heads)/.test(route));
  github.requests.length = 0;
  const listener = machine.start(["listen", ...rig.flags], {
    env: { PAPAYA_FOLLOW_INTERVAL: "0.05" },
  });
  await until(() => polls().length >= 12);
  deepStrictEqual(polls().slice(0, 12).map(({ status }) => status), [
    ...Array(6).fill(200),
    ...Array(6).fill(304),
  ]);

  const times = [];
  github.intercept = (_route, answer) => {
    if (times.push(Date.now()) > 1) return answer();
    const message = "You have exceeded a secondary rate limit.";
    return Response.json({ message }, { status: 403, headers: { "retry-after": "2" } });
  };
  await until(() => times.length > 1);
  ok(times[1] - times[0] >= 2000);
  await listener.shows(/could not follow the pull request.*secondary rate limit/);
});

Deno.test("gh's refusals are passed on, at the start and for a pull request", async () => {
  await using rig = await delivering("pr");
  const { github, machine, papaya } = rig;
  const item = papaya.events.assign();
  const message = "Draft pull requests are not supported in this repository.";
  github.intercept = (route, answer) =>
    /^POST .*pulls$/.test(route) ? Response.json({ message }, { status: 422 }) : answer();
  await rig.work(DONE);
  match(rig.said(item), /The branch is pushed, but[^]*Draft pull requests are not supported/);

  const start = async (env) =>
    (await machine.run(["listen", "--once", ...rig.flags], { env })).stderr;
  github.intercept = (route, answer) =>
    route.endsWith("check-runs")
      ? Response.json({ message: "Resource not accessible by personal access token" }, {
        status: 403,
      })
      : answer();
  match(await start(), /Resource not accessible/);
  const hosts = join(machine.userHome, ".config/gh/hosts.yml");
  machine.write(hosts, "127.0.0.1:\n  user: owner\n  oauth_token: expired\n");
  match(await start(), /Bad credentials[^]*gh auth login --hostname 127.0.0.1/);
  Deno.removeSync(join(machine.bin, "gh"));
  if (!exists("/usr/bin/gh")) match(await start(), /needs GitHub's gh/);
});

Deno.test("a kill -9 before or after any step loses nothing and repeats nothing", async () => {
  await using rig = await delivering("pr");
  const { github, machine, papaya } = rig;
  const { api, repository } = github;
  const content = (sha) => repository.git("show", `${sha}:b.txt`);
  api.checksOf = (sha) =>
    test(content(sha) === "work_item.assigned" ? "failure" : "success", "Red");
  rig.job('commit b.txt "$PAPAYA_EVENT_KIND"; finish done "After $PAPAYA_EVENT_KIND." "Add b"');

  const killed = new Set();
  let listener;
  const killOnce = async (point) => {
    const key = `${rig.runs().length} ${point}`;
    if (killed.has(key)) return false;
    killed.add(key);
    await listener.kill("SIGKILL").catch(() => {});
    return true;
  };
  const step = async (route, answer) => {
    const isStep =
      /git-receive-pack$|\/(pulls|logs|permission)$|^POST .*\/(reserve|comments|release)$/.test(
        route,
      );
    // A comment that may be on its way is waited for, for 30 seconds.
    const isQuick = isStep && !route.endsWith("/comments");
    if (isQuick && await killOnce(`before ${route}`)) return new Response(null, { status: 503 });
    const response = await answer();
    if (isStep && response.status < 400) await killOnce(`after ${route}`);
    return response;
  };
  github.intercept = step;
  const { handle } = papaya;
  papaya.handle = async (request) => {
    // It has to be read while its sender lives.
    const whole = new Request(request, {
      body: request.body && await request.bytes(),
      signal: null,
    });
    return await step(`${request.method} ${new URL(request.url).pathname}`, () => handle(whole));
  };

  const item = papaya.events.assign();
  const comments = () => papaya.seen.on(item.subject).filter((line) => line.startsWith("comment"));
  const reach = async (count) => {
    for (let starts = 0; comments().length < count || papaya.leases.on(item.subject); starts++) {
      ok(starts < 40, `${[...killed].join("\n")}\n${listener?.stdout}${listener?.stderr}`);
      listener = machine.start(["listen", "--once", ...rig.flags]);
      await listener.finished;
    }
  };
  await reach(2);
  github.write(api.pulls[0], "comments", "owner", { body: "Rename it" });
  await reach(3);
  github.merge(api.pulls[0]);
  await reach(4);

  deepStrictEqual(comments().map((line) => line.split("\n")[0]), [
    "comment: After work_item.assigned.",
    "comment: After pull_request.checks.",
    "comment: After pull_request.review.",
    "comment: The pull request https://github.example/acme/shop/pull/1 was merged.",
  ]);
  deepStrictEqual([rig.runs().length, api.pulls.length, content("main")], [
    3,
    1,
    "pull_request.review",
  ]);
  ok(killed.size >= 30, [...killed].join("\n"));
});
