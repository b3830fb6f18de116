import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { until } from "../tools/machine.ts";
import { connectedMachine } from "./support/connected_machine.ts";
import { McpHost } from "./support/mcp_host.ts";
import { needs } from "./support/needs.ts";
import { sdkClient } from "./support/sdk_client.ts";
import { described } from "./support/sessions.ts";

async function logging(machine, conversation = "abc", env = {}) {
  const options = { env: { PAPAYA_SESSION_LOG: "1", ...env } };
  const host = await McpHost.open(machine, ["--harness", "claude"], options);
  await host.hook("UserPromptSubmit", conversation);
  const log = async (kind, summary, more = {}) =>
    JSON.parse(await host.call("papaya_checkpoint", { kind, summary, ...more }));
  return { host, log };
}

const kinds = (papaya) =>
  papaya.sessionLog.entries.map(({ key, client_seq, kind }) => `${key} ${client_seq} ${kind}`);

Deno.test("the session log is off until it is asked for, and --no-hub overrules that", async () => {
  await using setup = connectedMachine();
  for (const [flags, env] of [[[], {}], [["--no-hub"], { PAPAYA_SESSION_LOG: "1" }]]) {
    const host = await McpHost.open(setup.machine, flags, { env });
    await host.hook("UserPromptSubmit", "abc");
    ok(!(await host.toolNames()).includes("papaya_checkpoint"));
    await host.close();
  }
  deepStrictEqual(setup.papaya.requestsTo("/sessions/"), []);
});

needs("git").test(
  "the session log tells of goals, blockers, commits and pushes, and of no secret",
  async () => {
    await using setup = connectedMachine();
    const { machine, papaya, connection } = setup;
    await machine.repository({ "README.md": "" });
    const git = (...args) =>
      machine.run(["-c", "user.name=A", "-c", "user.email=a@b.test", ...args], { program: "git" });
    await git("remote", "add", "origin", "https://ana:hunter2@github.com/acme/web.git");
    const { host, log } = await logging(machine);
    const goal = await log("goal", `Fix\nlogin ${connection.token}`, { tickets: ["acme-42"] });
    deepStrictEqual([goal.status, goal.seq, goal.session_key], ["accepted", 2, "claude:abc.e1"]);
    strictEqual((await described(host)).session_log_key, "claude:abc.e1");

    await git("switch", "-c", "acme-42-login");
    const { blocker_id } = await log("blocked", "Needs a key");
    machine.write(join(machine.work, "src/auth/deep/login.ts"), "fixed");
    await git("add", ".");
    await git("commit", "-m", "Fix the login");
    const links = ["https://github.com/acme/web/pull/7"];
    await log("milestone", "Fixed", { resolves: true, phase: "test", links });
    await log("decision", "Keep it");
    deepStrictEqual(await log("decision", "Keep it"), { status: "duplicate" });
    await git("update-ref", "refs/remotes/origin/login", "HEAD");
    await git("branch", "--set-upstream-to=origin/login");
    await log("done", "Shipped");
    await log("decision", "Rest");

    const { entries } = papaya.sessionLog;
    deepStrictEqual(
      entries.map(({ kind }) => kind).join(" "),
      "opened goal moved blocked commits milestone decision on_upstream done decision",
    );
    const [, first, moved, , commits, milestone, , , done, last] = entries;
    const ticket = { provider: "tracker", record: "ACME-42", role: "primary" };
    deepStrictEqual([first.summary, first.repo], ["Fix login pagc_***", "github.com/acme/web"]);
    deepStrictEqual([first.refs.tickets, moved.refs.tickets], [[ticket], [ticket]]);
    deepStrictEqual(commits.refs, {
      commits: [{ sha: commits.head_sha, subject: "Fix the login" }],
      areas: ["src/auth"],
    });
    deepStrictEqual(milestone.detail, { resolves: [blocker_id], phase: "test" });
    deepStrictEqual(milestone.refs.prs, [{
      repo: "github.com/acme/web",
      number: 7,
      url: links[0],
    }]);
    deepStrictEqual([done.goal_ref, last.goal_ref], [goal.entry_id, null]);
    ok(!JSON.stringify(entries).includes("hunter2"));
  },
);

Deno.test("entries outlast an outage and a kill, and a new conversation gets a log of its own", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  papaya.sessionLog.epoch = 2;
  const outage = papaya.faults.add({ route: "/entries", status: 503 });
  const first = await logging(machine);
  strictEqual((await first.log("goal", "Start")).status, "queued");
  await first.host.process.kill("SIGKILL");
  outage.remove();

  const { host, log } = await logging(machine);
  await log("milestone", "Go on");
  await host.hook("UserPromptSubmit", "next");
  await log("goal", "Another");
  deepStrictEqual(kinds(papaya).sort(), [
    "claude:abc.e2 1 opened",
    "claude:abc.e2 2 goal",
    "claude:abc.e2 3 opened",
    "claude:abc.e2 4 milestone",
    "claude:abc.e2 5 closed",
    "claude:next.e2 1 opened",
    "claude:next.e2 2 goal",
  ]);
});

Deno.test("a workspace that turns the log off never gets what was waiting", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const outage = papaya.faults.add({ route: "/entries", status: 503 });
  const first = await logging(machine);
  await first.log("goal", "Unsent");
  papaya.sessionLog.visibility = "off";
  outage.remove();
  deepStrictEqual(await first.log("milestone", "Unsent too"), { status: "off" });
  await first.host.close();

  papaya.sessionLog.visibility = "workspace";
  await (await logging(machine)).log("goal", "Sent");
  deepStrictEqual(papaya.sessionLog.entries.map(({ summary }) => summary), [
    "Session opened",
    "Sent",
  ]);
});

Deno.test("a server with no session log is asked once", async () => {
  await using setup = connectedMachine({ oldServer: true });
  for (const conversation of ["a", "b"]) {
    const { log } = await logging(setup.machine, conversation);
    deepStrictEqual(await log("goal", "Start"), { status: "off" });
  }
  strictEqual(setup.papaya.requestsTo("/sessions/").length, 1);
});

needs("git").test("a job logs under its own id, and no git is run where it can write", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  await machine.repository({ "README.md": "" });
  const env = { PAPAYA_SESSION_LOG: "1", PAPAYA_JOB_ID: "7", PAPAYA_WORK_ITEM_ID: "item" };
  const host = await McpHost.open(machine, [], { env });
  match(
    await host.call("papaya_checkpoint", { kind: "goal", summary: "Go", workdir: "." }),
    /gw:job-7\.e1/,
  );
  const [{ refs, repo }] = await until(() =>
    papaya.sessionLog.entries[1] && papaya.sessionLog.entries
  );
  deepStrictEqual([refs.tickets[0].record, repo], ["item", undefined]);
});

Deno.test("a person's log goes to their own sessions", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  await machine.run(["connect", "--password", "--no-install"], {
    stdin: `${papaya.user.email}\n${papaya.user.password}\n`,
  });
  machine.env.PAPAYA_SESSION_LOG = "1";
  await using server = await sdkClient(machine, ["mcp", "--user"]);
  const { content } = await server.call("papaya_checkpoint", { kind: "goal", summary: "Go" });
  strictEqual(JSON.parse(content[0].text).status, "accepted");
  match(papaya.requestsTo("/entries")[0].route, /agent-client\/workspaces\/.*\/me\/sessions\/gw:/);
});
