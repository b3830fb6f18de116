/**
 * Python 0.22.1 and ours, side by side: its help, one script of commands, and the host protocol.
 *
 * Every step that evens out a difference is listed in docs/migrating.md.
 */

import { deepStrictEqual, ok } from "node:assert";
import { join } from "pathe";
import { split } from "shlex";
import { commands } from "../../src/cli/table.ts";
import { longName, takesValue } from "../../src/lib/flags.ts";
import { EXECUTABLE, Machine, NOWHERE } from "../../tools/machine.ts";
import { pythonClient } from "../../tools/peers/mod.ts";
import { recorder } from "../support/recorder.ts";
import { approve, newMachine } from "../support/signing_in.ts";
import { supervisedScenario } from "../support/supervising.ts";

const python = await pythonClient("0.22.1");

Deno.test("every command, flag and choice in Python 0.22.1's help is ours too", async () => {
  await using machine = new Machine({ COLUMNS: "10000" });
  const [missing, seen] = [[], []];
  const pending = [[]];
  for (const words of pending) {
    const { stdout } = await machine.run([...words, "--help"], { program: python });
    const usage = stdout.split("\n")[0];
    const below = /\{([\w,-]+)\}\]? \.\.\./.exec(usage)?.[1].split(",") ?? [];
    pending.push(...below.map((word) => [...words, word]));
    const name = words.join(" ");
    const command = commands.find((each) => each.name === name);
    if (!command && !below.length) missing.push(name);
    for (
      const [, given, value] of usage.matchAll(
        /(?<=[ [(])(--?[a-z][\w-]*)(?: (?![-|[])([^\s\]]+))?/g,
      )
    ) {
      if (given === "-h") continue;
      seen.push(given);
      const [, flag] = Object.entries(command?.flags ?? {})
        .find(([key, { short }]) => [longName(key), `-${short}`].includes(given)) ?? [];
      const choices = value?.match(/(?<=[{,])[^,}]+/g) ?? [];
      const fits = flag && takesValue(flag) === !!value &&
        choices.every((choice) =>
          !flag.choices || flag.choices.includes(flag.aliases?.[choice] ?? choice)
        );
      if (!fits) missing.push(`${name} ${given}`);
    }
  }
  deepStrictEqual(missing, []);
  ok(seen.length > 90 && seen.includes("--answer-mentions"), `${seen.length} flags`);
});

/** We keep the access token, and Python refreshes it for each command. */
function comparableRequests(requests) {
  return requests.filter(({ route }) => !/\/auth\/|\/cli\//.test(route))
    .map(({ route, body, token }) => ({ route, body, as: token.slice(0, 3) }));
}

const lastLine = ({ stdout, stderr }) => (stderr + stdout).trimEnd().split("\n").at(-1);
const json = ({ stdout }) =>
  JSON.parse(stdout, (key, value) => /^(message|identity_error)$/.test(key) ? typeof value : value);
/** Ours name the program in full. */
const hooks = ({ stdout }) =>
  JSON.parse(stdout.replace(/"command": ".* inbox hook/g, '"command": "'));
const variables = ({ stdout }) =>
  stdout.match(/^PAPAYA_(AGENT=|H|ON|CH).*/gm).sort().join().replace(/-g-\w{8}/, "");

const CONNECT = "connect --password --no-install --quiet";
const SCRIPT = [
  [CONNECT, lastLine],
  [`${CONNECT} --workspace acme`, lastLine],
  [`${CONNECT} --workspace acme --create-engineer --harness cursor`, lastLine],
  [`${CONNECT} --workspace acme --me --harness codex`, lastLine],
  [`${CONNECT} --workspace acme --agent scout`, lastLine],
  ["connect --me --device"],
  ["hand-back --json", json],
  ["hand-back --json --subject thread:1", json],
  ["sessions --json", json],
  ["webhook set https://example.com/hook --json", json],
  ["webhook clear --json", json],
  ["trigger set https://example.com/a --json", json],
  ["trigger set https://example.com/a --json --answer-mentions", json],
  ["trigger set http://example.com/a"],
  ["trigger list --json", json],
  ["trigger clear"],
  ["trigger clear --all --json", json],
  ["harness-conflicts --json --harness claude", json],
  ...["claude:user:papaya", "claude:user:none", "none", "claude:user:old"]
    .map((id) => [`harness-conflicts --json --remove ${id}`, json]),
  ...["codex", "cursor", "gemini"].map((
    name,
  ) => [`hooks install --print --harness ${name}`, hooks]),
  ["hooks uninstall --harness gemini"],
  ["hooks install"],
  ["run --as scout --on-call --channel env", variables],
  ["run sh -c 'exit 3'"],
  ["run missing"],
];

async function transcriptOf(program) {
  // Python asks production about an entry that names no server. This proxy leads nowhere.
  await using setup = newMachine({}, {
    HTTPS_PROXY: NOWHERE,
    PAPAYA_TRIGGER_KEY: "k".repeat(40),
    PYTHONUNBUFFERED: "1",
  });
  const { papaya, machine } = setup;
  const { note, transcript } = recorder(setup, comparableRequests);
  const entry = (...args) => ({
    command: "papaya-agent",
    args,
    env: { PAPAYA_API_URL: papaya.url },
  });
  const mcpServers = { papaya: entry("mcp", "passthrough"), old: entry("mcp", "--agent", "gone") };
  machine.write(join(machine.userHome, ".claude.json"), JSON.stringify({ mcpServers }));

  const first = machine.start("connect --no-browser --no-install --quiet".split(" "), { program });
  await approve(first);
  note("connect", { line: lastLine(await first.finished) });
  papaya.directory.addAgent("Builder");
  papaya.directory.addWorkspace("Side");
  for (const [line, kept] of SCRIPT) {
    const finished = await machine.run(split(line), { program });
    note(line, { code: finished.code, kept: kept?.(finished) });
  }
  const { connect, connect_by_harness } = setup.config();
  note("config.json", { connect, connect_by_harness });
  return transcript;
}

Deno.test("the same commands have the same effects with Python 0.22.1 and with ours", async (test) => {
  const [theirs, ours] = await Promise.all([transcriptOf(python), transcriptOf(EXECUTABLE)]);
  ok(Object.values(theirs).flatMap(({ requests }) => requests).length > 25);
  for (const step of Object.keys(theirs)) {
    await test.step(step, () => deepStrictEqual(ours[step], theirs[step]));
  }
});

/** By job, since lines about different things may come in either order. Words and times vary. */
function comparableProtocol({ code, messages, releases, ran, root }) {
  const varies =
    /^(pid|client_version|message|duration_seconds|last_activity_at|id|subject|work_item_id)$/;
  const text = JSON.stringify(
    messages,
    (key, value) => value !== null && varies.test(key) ? typeof value : value,
  );
  const topics = Object.groupBy(
    JSON.parse(
      text.replaceAll(root, "").replace("pagc_***", "[redacted]").replace(":-15,", ":143,"),
    ),
    ({ job_id, type }) => job_id ?? type,
  );
  // Whether the socket or the first pull comes first is a race.
  const status = topics.status.filter(({ phase }) => phase !== "connected");
  return { code, releases, ran, ...topics, status };
}

Deno.test("one parent program gets the same protocol from Python 0.22.1 and from ours", async (test) => {
  const [theirs, ours] = (await Promise.all([supervisedScenario(python), supervisedScenario()]))
    .map(comparableProtocol);
  deepStrictEqual(Object.keys(ours).sort(), Object.keys(theirs).sort());
  for (const topic of Object.keys(theirs)) {
    await test.step(topic, () => deepStrictEqual(ours[topic], theirs[topic]));
  }
});
