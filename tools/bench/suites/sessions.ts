/** What hooks cost a session, and how soon a reply reaches it. @module */

import { deepStrictEqual, match, strictEqual } from "node:assert";
import { writeConnectedHome } from "../../connected.ts";
import { type SpawnedPapaya, spawnPapaya } from "../../local-papaya/mod.ts";
import { EXECUTABLE, type Finished, Machine } from "../../machine.ts";
import { pythonClient } from "../../peers/mod.ts";
import { command, floor, timed } from "../measure.ts";
import { StdioPeer } from "../stdio_peer.ts";
import { type Bench, type Contender, FLOOR, OURS, PYTHON, type Suite } from "../suite.ts";

const silent = ({ code, stdout }: Finished): void => deepStrictEqual([code, stdout], [0, ""]);

const HOOKS: [name: string, args: string, tool: string, check: (finished: Finished) => void][] = [
  ["Session start", "context --hook SessionStart", "", ({ stdout }) => match(stdout, /Persona/)],
  ["Prompt", "context --hook UserPromptSubmit", "", silent],
  ["Guard, another tool", "guard --hook PreToolUse", "Bash", silent],
  [
    "Guard, a denied tool",
    "guard --hook PreToolUse",
    "mcp__papaya__delete_0",
    ({ code }) => strictEqual(code, 2),
  ],
  ["Stop, which asks Papaya", "hooks stop --hook Stop", "", silent],
];

async function connected(stack: AsyncDisposableStack, papaya: SpawnedPapaya): Promise<Machine> {
  const machine = stack.use(new Machine({ PAPAYA_API_URL: papaya.url }));
  writeConnectedHome(machine.home, papaya, await papaya.control("connect"));
  return machine;
}

function setRules(papaya: SpawnedPapaya, count: number): Promise<unknown> {
  const rule = (_: unknown, n: number) => ({
    id: `r${n}`,
    text: "No.",
    enforce: { deny_tool: `delete_${n}*` },
  });
  return papaya.control("setContext", {
    rendered: "Persona",
    rules: Array.from({ length: count }, rule),
  });
}

async function commandHooks(bench: Bench, papaya: SpawnedPapaya, rules: number): Promise<void> {
  await using stack = new AsyncDisposableStack();
  await setRules(papaya, rules);
  const [ours, python] = [await connected(stack, papaya), await connected(stack, papaya)];
  const program = await pythonClient("0.22.1");
  for (const [name, args, tool_name, check] of HOOKS) {
    if (rules > 1 && !tool_name.startsWith("mcp")) continue;
    const options = {
      check,
      stdin: JSON.stringify({ session_id: "s", tool_name, tool_input: {} }),
    };
    await bench.compare({
      name: `Hook as a process: ${name}${rules > 1 ? `, ${rules.toLocaleString("en")} rules` : ""}`,
      rounds: 9,
      contenders: {
        [OURS]: command(ours, args.split(" "), options),
        [PYTHON]: command(python, args.split(" "), { ...options, program }),
        [FLOOR]: floor(ours),
      },
      targets: [{ metric: "ms", timesBetter: 30, than: [PYTHON] }],
    });
  }
}

async function relayHooks(bench: Bench, papaya: SpawnedPapaya): Promise<void> {
  await using stack = new AsyncDisposableStack();
  const peer = stack.use(
    await StdioPeer.open(await connected(stack, papaya), [EXECUTABLE, "mcp", "passthrough"]),
  );
  const hook = (event: string): Promise<string> =>
    peer.call("papaya_hook", { event, session: "s" });
  await hook("UserPromptSubmit");
  // Having posted, the session has an inbox to look into.
  await peer.call("post_message", { content: "Hello" });
  await peer.call("papaya_inbox");
  const before = { UserPromptSubmit: "Stop", PostToolUse: "PostToolUse", Stop: "PostToolUse" };
  for (const [event, previous] of Object.entries(before)) {
    const ours: Contender = async () => {
      await hook(previous);
      return { ms: await timed(async () => strictEqual(await hook(event), "")) };
    };
    await bench.compare({
      name: `Hook in the pass-through: ${event}`,
      rounds: 200,
      contenders: { [OURS]: ours },
      targets: [{ metric: "ms", under: 1 }],
    });
  }
}

async function replies(bench: Bench, papaya: SpawnedPapaya): Promise<void> {
  const name = "A reply, to `papaya_wait` returning";
  if (!bench.wants(name)) return;
  await using stack = new AsyncDisposableStack();
  const waiting = async (program: string, everyRound: boolean): Promise<Contender> => {
    const machine = await connected(stack, papaya);
    const peer = stack.use(await StdioPeer.open(machine, [program, "mcp", "passthrough"]));
    return async (round) => {
      if (!everyRound && round % 10) return {};
      const { id } = JSON.parse(await peer.call("post_message", { content: "Thoughts?" }));
      const answer = peer.call("papaya_wait");
      await peer.request("ping");
      const text = `Reply ${round}`;
      const ms = await timed(async () => {
        await papaya.control("mention", { subject: `thread:${id}`, text });
        match(await answer, new RegExp(text));
      });
      await peer.call("post_message", { content: "Thanks", parent_id: id });
      return { ms };
    };
  };
  await bench.compare({
    name,
    rounds: 30,
    contenders: {
      [OURS]: await waiting(EXECUTABLE, true),
      [PYTHON]: await waiting(await pythonClient("0.22.1"), false),
    },
    targets: [{ metric: "ms", under: 50 }],
  });
}

export default {
  title: "Hooks and replies",
  async run(bench) {
    await using papaya = await spawnPapaya({ record: false });
    await commandHooks(bench, papaya, 1);
    await commandHooks(bench, papaya, 1000);
    await relayHooks(bench, papaya);
    await replies(bench, papaya);
  },
} satisfies Suite;
