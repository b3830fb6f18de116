import { deepStrictEqual, match, strictEqual } from "node:assert";
import { width } from "../../src/lib/screen.ts";
import { EXECUTABLE, until } from "../../tools/machine.ts";
import { McpHost } from "../support/mcp_host.ts";
import { realListener } from "../support/real_listener.ts";
import { pendingIn, post } from "../support/sessions.ts";
import { openTerminal } from "../support/terminal.ts";

const TITLES = [
  "The cart total skips the first item whenever a coupon has been applied twice",
  "購入履歴のページが表示されない 🛒 問題を修正する",
  "Upgrade the router",
  "Rename the settings page",
];

Deno.test("no screen wraps at 80 columns, and wide characters align", async () => {
  await using it = await realListener("claude");
  const { machine, model, papaya } = it;
  const message = "This request cannot be served, and here is a long way of saying why not.";
  model.script(
    { shell: "curl -sS https://github.com; seq 3; echo fixed >> a.txt; git commit -qam Fix" },
    { papaya: "papaya_finish", input: { outcome: "done", summary: "Fixed the total." } },
    { say: "Done." },
  );
  const refusal = {
    status: 400,
    body: { type: "error", error: { type: "invalid_request_error", message } },
  };
  model.otherwise = ({ text, results }) =>
    text.includes(TITLES[1])
      ? refusal
      : results.length
      ? { hang: true }
      : { shell: "echo more >> a.txt" };
  const read = async (terminal, pattern) => {
    const joined = await terminal.shows(pattern);
    const screen = (await terminal.tmux("capture-pane", "-p", "-S", "-")).trimEnd();
    if (Deno.env.has("SHOW")) console.log(`${screen}\n${"=".repeat(80)}`);
    const lines = screen.split("\n").map((line) => line.trimEnd());
    deepStrictEqual(joined.split("\n").filter((line) => width(line.trimEnd()) > 80), []);
    return lines;
  };
  const screenOf = async (words, pattern = /\[exit \d\]/) => {
    await using terminal = await openTerminal(machine, [EXECUTABLE, ...words.split(" ")], 80);
    return await read(terminal, pattern);
  };

  await using listener = await openTerminal(machine, [EXECUTABLE, ...it.listen], 80);
  await listener.shows(/listening as/);
  for (const text of TITLES) papaya.events.assign({ text });
  await until(
    () => model.last?.text.includes(TITLES[2]) && model.last.results.length,
    "the third job",
    90_000,
  );
  const session = await McpHost.open(machine);
  await session.hook("UserPromptSubmit", "a");
  papaya.events.comment({ subject: await post(session) });
  await pendingIn(session, 1);
  await read(listener, /ACME-3 started/);

  const jobs = await screenOf("jobs");
  const starts = jobs.flatMap((line) =>
    /^(.*?)(OUTCOME|running|failed|succeeded) {2}/.exec(line)?.[1] ?? []
  );
  deepStrictEqual([starts.length, new Set(starts.map(width)).size], [4, 1]);
  match((await screenOf("status")).join("\n"), /Failed in the last day[^]*wait for a session: 1/);
  match((await screenOf("logs ACME-1")).join("\n"), /Exit 0[^]*--allow-host github.com/);
  await screenOf("status --watch", /Worktrees/);
  for (
    const words of [
      "jobs diff ACME-3",
      "jobs tell ACME-4 Hello",
      "pause",
      "jobs cancel ACME-3",
      "jobs retry ACME-3",
      "sessions",
      "doctor",
      "help",
      "listen --help",
      "jobs open --help",
    ]
  ) await screenOf(words);
  await listener.press("C-c");
  strictEqual((await read(listener, /\[exit \d\]/)).at(-1), "[exit 0]");
});
