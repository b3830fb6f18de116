import { deepStrictEqual, match, strictEqual } from "node:assert";
import { join } from "pathe";
import { readText } from "../src/lib/files.ts";
import { Assistant } from "../tools/local-pacerelle/assistant.ts";
import { McpHost } from "./support/mcp_host.ts";
import { needs } from "./support/needs.ts";
import { refusalOf } from "./support/pacerelle.ts";
import { storedHome } from "./support/stored_home.ts";

// Elsewhere /tmp is another path, which the stored records do not name.
function test(name, check, formats = [1, 2]) {
  for (const format of formats) {
    needs("Linux").test(`format ${format}: ${name}`, async () => {
      await using home = await storedHome(format);
      await check(home);
    });
  }
}

const FINISHED = "work_item:11111111-0000-4000-8000-000000000000";

test("a ledger keeps its history, and runs what was running or waiting", async (home) => {
  const { machine } = home;
  const jobs = (await machine.run(["jobs", "--json"])).stdout;
  deepStrictEqual(jobs.trim().split("\n").map(JSON.parse).map((job) => [job.title, job.outcome]), [
    ["Running item", "interrupted"],
    ["A dispatched job", "succeeded"],
    ["Finished item", "succeeded"],
  ]);
  match((await machine.run(["logs", "event-1"])).stdout, /finished it/);

  machine.script("job", 'echo "$PAPAYA_JOB_ID" >> ~/ran');
  const { code, stderr } = await machine.run(["listen", "--once", "--run", "job"]);
  strictEqual(code, 0, stderr);
  deepStrictEqual(
    readText(join(machine.userHome, "ran")).trim().split("\n").sort(),
    ["event-4", "event-6", "event-7", "event-8"],
  );
});

test("a result that could not be posted is posted, once", async (home) => {
  for (const _start of [1, 2]) await home.machine.run(["listen", "--once", "--run", "true"]);
  deepStrictEqual(home.unposted.results.map(({ output }) => output), ["the answer"]);
});

test("a follow-up finds the conversation, commit and uncommitted files", async (home) => {
  const { machine, papaya } = home;
  const { id } = papaya.events.comment({ subject: FINISHED });
  machine.script(
    "job",
    `{ echo "$PAPAYA_RUNNER_SESSION_ID"; git log -1 --format=%s; git status --porcelain
       cat a.txt uncommitted.txt; } > ~/"$PAPAYA_JOB_ID"`,
  );
  await machine.run(["listen", "--once", "--run", "job", "--worktrees"]);
  strictEqual(
    readText(join(machine.userHome, `event-${id}`)),
    "conversation-1\nCommitted by a job\n M a.txt\n?? uncommitted.txt\na\nedited\nhalf\n",
  );
});

test("a new session gets the reply and the checkpoints in an inbox", async (home) => {
  const host = await McpHost.open(home.machine);
  match(await host.call("papaya_inbox"), /> A reply for the session/);
  match(await host.call("papaya_get_checkpoints"), /"parser".*> Parser done.*> Add tests/s);
  match(await host.call("papaya_get_checkpoints", { include_completed: true }), /> Lexer done/);
});

test("a Pacerelle store keeps its identity, messages, sessions and keys", async (home) => {
  const { verificationCode, undelivered } = home.stored.pacerelle;
  await using assistant = await Assistant.connected(home.machine);
  for (const frame of undelivered) home.gateway.deliver(frame);
  const status = await assistant.statusWhere(({ pending_count }) => pending_count === 4);
  strictEqual(status.verification_code, verificationCode);
  deepStrictEqual(status.identity_changes.filter(({ peer }) => peer === "user_a"), []);
  deepStrictEqual(status.broken_sessions, []);
  const { messages } = await assistant.call("wait_for_messages");
  deepStrictEqual(messages.map(({ text }) => text), [
    "A pending request",
    "A request in the group",
    "Sent on the stored session",
    "Sent with the stored group key",
  ]);
  match(JSON.stringify(await assistant.call("get_history")), /An answered request.*Its reply/);
  match(JSON.stringify(await assistant.call("get_checkpoints")), /Half done.*Finish/);
});

test(
  "a Pacerelle store keeps its open problems, and knows a group's message again",
  async (home) => {
    await using assistant = await Assistant.connected(home.machine);
    home.gateway.deliver({ ...home.stored.pacerelle.delivered, id: "replayed" });
    match(await refusalOf(assistant, "replayed"), /repeats an earlier message/);
    const status = await assistant.call("get_status");
    deepStrictEqual(status.uncertain_sends.map(({ text }) => text), ["An uncertain reply"]);
    deepStrictEqual(status.identity_changes.map(({ peer }) => peer), ["user_b"]);
  },
  [2],
);
