/**
 * Runs one script of commands with Python 0.9.0 and with ours, each against a fresh stand-in, and
 * compares exit codes, output that programs read, tool schemas, results and the requests made.
 *
 * Every step that evens out a difference is listed in docs/migrating.md.
 */

import { deepStrictEqual, ok } from "node:assert";
import { join } from "pathe";
import { EXECUTABLE, until } from "../../tools/machine.ts";
import { pythonClient } from "../../tools/peers/mod.ts";
import { recorder } from "../support/recorder.ts";
import { sdkClient } from "../support/sdk_client.ts";
import { newMachineForPython } from "../support/signing_in.ts";

const SAME_OUTPUT = [
  ...["workspaces", "workspaces --json", "workspaces -q", "mcp list-agents"],
  ...["mcp doctor", "mcp doctor --agent @Scout", "mcp print-config --agent scout --read-only"],
  ...["--multi-pinned", "--multi-agent", "--user", "--user --workspace w1 --read-only"]
    .map((mode) => `mcp print-config ${mode}`),
];
const SAME_STATUS = [
  ...[
    "mcp persona-prompt --agent scout",
    "mcp persona-prompt --agent nobody",
    "mcp persona-prompt",
  ],
  ...["mcp", "mcp --agent nobody", "mcp --agent scout --user", "mcp doctor --agent nobody"],
  ...["mcp print-config", "mcp print-config --agent nobody", "workspaces --json -q", "nonsense"],
  ...["connect --read-only", "connect --print --install", "connect --harness vim", "agents"],
  ...["connect --password --agent nobody", "connect --password", "--help"],
];

const message = { channel_id: "general", content: "Grüße" };
const CALLS = [
  ["papaya_whoami", {}],
  ["papaya_list_channels", {}],
  ["papaya_post_message", message],
  ["papaya_post_message", { ...message, parent_id: "p1" }],
  ["papaya_post_message", { channel_id: "general" }],
  ["papaya_read_channel_messages", { channel_id: "general" }],
  ["papaya_read_channel_messages", {
    channel_id: "general",
    limit: 5,
    before: "b",
    parent_id: "p1",
  }],
  ["papaya_read_channel_messages", { channel_id: "missing" }],
  ["github__get_issue", { number: 7 }],
  ["github__create_issue", {}],
  ["papaya_list_agents", {}],
];

function seed({ directory, content }) {
  directory.addAgent("Builder");
  const inputSchema = { type: "object", properties: { number: { type: "integer" } } };
  content.serviceTools.push(
    {
      provider: "github",
      name: "get_issue",
      inputSchema,
      outputSchema: inputSchema,
      run: (it) => it,
    },
    { provider: "github", name: "create_issue", run: () => "created" },
    { provider: "trello", name: "list_cards", connected: false, run: () => "" },
  );
}

/** The intended differences in what is sent. */
function comparableRequests(requests) {
  return requests
    // We keep the access token, read the agent's rules, and look for queued jobs more often.
    .filter(({ route }) => !/\/auth\/refresh|\/me\/context|GET \/agent-client\/jobs$/.test(route))
    // As 0.22.1 does, `mcp --user` also offers the hosted tools that read session logs.
    .filter(({ route }) => !route.endsWith(" /mcp/"))
    // Python claims a queued job twice: at start, and again when its socket opens.
    .filter(({ status }) => status !== 409)
    .map(({ route, query, body, token }) => ({
      route: route.replace("/agent-client/me", "/whoami"),
      query,
      body: body && { ...body, machine_id: undefined, duration_seconds: undefined },
      as: token.startsWith("pagc_") ? "agent" : token && "person",
    }));
}

/** Our words are our own, and we state bounds that Python leaves to the server. */
function comparableTool({ name, inputSchema, outputSchema }) {
  const ours = ["description", "minLength", "minimum", "maximum"];
  const text = JSON.stringify({ name, inputSchema, outputSchema }, (key, value) => {
    return ours.includes(key) ? undefined : value;
  });
  return JSON.parse(text);
}

async function transcriptOf(program: string) {
  await using setup = newMachineForPython();
  const { papaya, machine } = setup;
  seed(papaya);
  Deno.symlinkSync(program, join(machine.bin, "papaya-agent"));
  const { note, transcript } = recorder(setup, comparableRequests);
  const run = async (words, kept = (_stdout) => undefined, stdin = "") => {
    const { code, stdout } = await machine.run(words.split(" "), { program, stdin });
    note(words, { code, kept: kept(stdout) });
  };
  const agents = () => setup.config().agents;

  await run("workspaces");
  await run("login", undefined, `${papaya.user.email}\nwrong\n`);
  const settings = (name) => [name, "job {job_id}", machine.work, machine.work, "60"];
  const answers = [papaya.user.email, papaya.user.password, "all", settings("A"), settings("B")];
  await run("login", agents, `${answers.flat().join("\n")}\n`);
  for (const words of SAME_OUTPUT) await run(words, (stdout) => stdout);
  for (const words of SAME_STATUS) await run(words);
  await run("agents edit", agents, "2\njob edited\n\n\n90\n");
  await run("agents add", agents, `1\n${settings("C").join("\n")}\n`);

  for (const mode of ["--agent scout", "--agent scout --read-only", "--multi-agent", "--user"]) {
    await using server = await sdkClient(machine, ["mcp", ...mode.split(" ")], program);
    note(`mcp ${mode}`, {
      tools: (await server.tools()).filter(({ name }) => name !== "get_work_digest").map(
        comparableTool,
      ),
    });
    for (const [name, input] of CALLS) {
      const who = mode === "--multi-agent" && name !== "papaya_list_agents" ? "builder" : undefined;
      const { isError, structuredContent, content } = await server.call(name, {
        ...input,
        agent_ref: who,
      });
      note(`mcp ${mode}: ${name}`, isError ? { isError } : { structuredContent, content });
    }
  }

  machine.script("job", `echo "$1 $PWD $PAPAYA_WORK_ITEM_ID $PAPAYA_RUNNER_SESSION_ID"; sh`);
  const listener = machine.start(["listen"], { program });
  await until(() => papaya.doorbell.ears.size === 2);
  // Python asks who each agent is for its banner, which we take from the config.
  await until(() => papaya.requestsTo("GET /agent-client/jobs").length >= 2);
  papaya.requests.length = 0;
  const continued = { runner_session_key: "k", runner_session_id: "s0", source_work_item_id: "w" };
  for (
    const fields of [
      { prompt: "echo done" },
      { prompt: "echo broken; exit 3", ...continued },
      { prompt: "echo PAPAYA_RUNNER_SESSION_ID=s1", ...continued, working_directory_hint: "." },
      { prompt: 'echo s2 > "$PAPAYA_RUNNER_SESSION_FILE"' },
    ]
  ) {
    const job = papaya.jobs.queue(fields);
    await until(() => job.results.length);
    note(`listen: ${fields.prompt}`, {});
  }
  note("listen: Ctrl-C", { code: (await listener.kill("SIGINT")).code });

  const serverArguments = (stdout) => JSON.parse(stdout).mcpServers.papaya.args;
  await run("connect --password --agent scout --via-proxy --read-only --print", serverArguments);
  await run("agents remove", () => Object.keys(agents()), "2\n");
  await run("logout", () => [setup.config().session, agents()]);
  await run("workspaces");
  return transcript;
}

Deno.test("the same commands have the same effects with Python 0.9.0 and with ours", async (test) => {
  const python = await transcriptOf(await pythonClient("0.9.0"));
  const ours = await transcriptOf(EXECUTABLE);
  ok(Object.values(python).flatMap(({ requests }) => requests).length > 40);
  for (const step of Object.keys(python)) {
    await test.step(step, () => deepStrictEqual(ours[step], python[step]));
  }
});
