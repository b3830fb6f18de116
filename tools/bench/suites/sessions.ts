/** What hooks, waiting and local tools cost a session, and how soon a reply reaches it. @module */

import { deepStrictEqual, match, strictEqual } from "node:assert";
import { writeConnectedHome } from "../../connected.ts";
import { type SpawnedPapaya, spawnPapaya } from "../../local-papaya/mod.ts";
import { EXECUTABLE, type Finished, Machine, type Started } from "../../machine.ts";
import { pythonClient } from "../../peers/mod.ts";
import { command, floor, settling, timed, wakeUps } from "../measure.ts";
import { StdioPeer } from "../stdio_peer.ts";
import { type Bench, type Contender, FLOOR, OURS, PYTHON, type Suite } from "../suite.ts";

const silent = ({ code, stdout }: Finished): void => deepStrictEqual([code, stdout], [0, ""]);

const hasPersona = ({ stdout }: Finished): void => match(stdout, /Persona/);
const denied = ({ code }: Finished): void => strictEqual(code, 2);

/** The target is a multiple of Python's speed. */
const HOOKS: [name: string, args: string, tool: string, target: number, check: typeof silent][] = [
  ["Session start", "context --hook SessionStart", "", 30, hasPersona],
  ["Session start, which asks Papaya", "context --hook SessionStart --refresh", "", 20, hasPersona],
  ["Prompt", "context --hook UserPromptSubmit", "", 30, silent],
  ["Guard, another tool", "guard --hook PreToolUse", "Bash", 30, silent],
  ["Guard, a denied tool", "guard --hook PreToolUse", "mcp__papaya__delete_0", 30, denied],
  ["Stop, which asks Papaya", "hooks stop --hook Stop", "", 20, silent],
];
const PASSTHROUGH = [EXECUTABLE, "mcp", "passthrough"];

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
  for (const [name, args, tool_name, timesBetter, check] of HOOKS) {
    if (rules > 1 && !tool_name.startsWith("mcp")) continue;
    const hook = (machine: Machine, program?: string): Contender =>
      command(machine, args.split(" "), {
        check,
        program,
        get stdin() {
          // Each start is that of a new conversation.
          const session_id = check === hasPersona ? crypto.randomUUID() : "s";
          return JSON.stringify({ session_id, tool_name, tool_input: {} });
        },
      });
    const fullName = `Hook as a process: ${name}${
      rules > 1 ? `, ${rules.toLocaleString("en")} rules` : ""
    }`;
    if (!bench.wants(fullName)) continue;
    // So that no round finds the cached context too old, and conversation "s" has begun.
    for (const [machine, its] of [[ours], [python, program]] as const) {
      const start = ["context", "--hook", "SessionStart", "--refresh"];
      hasPersona(await machine.run(start, { program: its, stdin: '{"session_id":"s"}' }));
    }
    await bench.compare({
      name: fullName,
      rounds: 7,
      contenders: { [OURS]: hook(ours), [PYTHON]: hook(python, program), [FLOOR]: floor(ours) },
      targets: [{ metric: "ms", timesBetter, than: [PYTHON] }],
    });
  }
}

async function relayHooks(bench: Bench, papaya: SpawnedPapaya): Promise<void> {
  await using stack = new AsyncDisposableStack();
  const peer = stack.use(
    await StdioPeer.open(await connected(stack, papaya), PASSTHROUGH),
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

/** A pass-through, and the monitor that Claude Code's plugin runs beside it. */
async function monitored(
  stack: AsyncDisposableStack,
  machine: Machine,
  name: string,
): Promise<{ peer: StdioPeer; monitor: Started }> {
  machine.env.PAPAYA_HUB_SESSION = name;
  const monitor = machine.start(["inbox", "monitor"]);
  const peer = stack.use(await StdioPeer.open(machine, PASSTHROUGH));
  await peer.request("tools/list");
  await peer.call("papaya_hook", { event: "Stop", session: name });
  return { peer, monitor };
}

/** Starts sessions that then lie idle, and returns what measures them. */
async function idleSessions(
  bench: Bench,
  stack: AsyncDisposableStack,
): Promise<() => Promise<void>> {
  const states = [
    "that has written nothing",
    "that awaits a reply",
    "that awaits one beside another",
  ];
  const names = states.map((state) => `An idle session ${state}, with its monitor`);
  const replyName = "A reply to an idle session, to its monitor printing";
  if (![...names, replyName].some(bench.wants)) return () => Promise.resolve();
  const papaya = stack.use(await spawnPapaya({ record: false, routing: false }));
  const machine = await connected(stack, papaya);
  const sessions: (Awaited<ReturnType<typeof monitored>> & { thread?: string })[] = [];
  for (const at of states.keys()) {
    const session = await monitored(stack, machine, `idle-${at}`);
    const posted = at > 0 && await session.peer.call("post_message", { content: "Thoughts?" });
    sessions.push({ ...session, thread: posted && JSON.parse(posted).id });
  }
  const settled = settling();
  return async () => {
    await settled;
    const rates = await Promise.all(sessions.map(async ({ peer, monitor }) => {
      const both = [peer, monitor].map(({ pid }) => wakeUps(pid));
      return (await Promise.all(both)).reduce((a, b) => a + b);
    }));
    for (const [at, name] of names.entries()) {
      await bench.compare({
        name,
        rounds: 1,
        contenders: { [OURS]: () => Promise.resolve({ wakeUps: rates[at] }) },
        targets: [{ metric: "wakeUps", under: 1 }],
      });
    }
    const { peer, monitor, thread } = sessions.at(-1)!;
    const ours: Contender = async (round) => {
      const text = `Reply ${round}.`;
      const ms = await timed(async () => {
        await papaya.control("mention", { subject: `thread:${thread}`, text });
        await monitor.shows(new RegExp(text));
      });
      await peer.call("post_message", { content: "Thanks", parent_id: thread });
      return { ms };
    };
    await bench.compare({
      name: replyName,
      contenders: { [OURS]: ours },
      targets: [{ metric: "ms", under: 50 }],
    });
  };
}

/** The same tool in a session that has called it `earlier` times, and in a new one. */
async function localTool(
  bench: Bench,
  papaya: SpawnedPapaya,
  name: string,
  earlier: number,
  call: (peer: StdioPeer, text: string) => Promise<void>,
): Promise<void> {
  if (!bench.wants(name)) return;
  await using stack = new AsyncDisposableStack();
  const after = async (calls: number): Promise<Contender> => {
    const machine = await connected(stack, papaya);
    machine.env.PAPAYA_SESSION_LOG = "1";
    await machine.repository({ "README.md": "A project\n" });
    const peer = stack.use(await StdioPeer.open(machine, PASSTHROUGH));
    for (let n = 0; n < calls; n++) await call(peer, `Earlier step ${n}`);
    return async (round) => ({ ms: await timed(() => call(peer, `Step ${round}`)) });
  };
  await bench.compare({
    name,
    contenders: { [`ours, after ${earlier}`]: await after(earlier), "ours, new": await after(0) },
  });
}

async function logEntry(peer: StdioPeer, summary: string): Promise<void> {
  match(await peer.call("papaya_checkpoint", { kind: "milestone", summary }), /"accepted"/);
}

async function checkpoint(peer: StdioPeer, summary: string): Promise<void> {
  await peer.call("papaya_save_checkpoint", { id: summary, summary });
  match(await peer.call("papaya_get_checkpoints"), new RegExp(summary));
}

export default {
  title: "Hooks and sessions",
  async run(bench) {
    await using stack = new AsyncDisposableStack();
    const papaya = stack.use(await spawnPapaya({ record: false }));
    const measureIdle = await idleSessions(bench, stack);
    await commandHooks(bench, papaya, 1);
    await commandHooks(bench, papaya, 1000);
    await measureIdle();
    await relayHooks(bench, papaya);
    await replies(bench, papaya);
    await localTool(bench, papaya, "An entry in the session log", 500, logEntry);
    await localTool(bench, papaya, "Saving a checkpoint and listing them", 500, checkpoint);
  },
} satisfies Suite;
