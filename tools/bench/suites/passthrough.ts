/** The pass-through beside the Python client's and `mcp-remote`. @module */

import { ok, strictEqual } from "node:assert";
import { fileURLToPath } from "node:url";
import { requireProgram } from "../../../src/lib/process.ts";
import { hostedMcpUrl } from "../../../src/papaya/endpoints.ts";
import { writeConnectedHome } from "../../connected.ts";
import { type Connection, spawnPapaya } from "../../local-papaya/mod.ts";
import { EXECUTABLE, Machine } from "../../machine.ts";
import { mcpRemote, pythonClient } from "../../peers/mod.ts";
import { residentMb, timed } from "../measure.ts";
import { quantile } from "../report.ts";
import { StdioPeer } from "../stdio_peer.ts";
import { type Bench, type Contender, OURS, PYTHON, type Suite } from "../suite.ts";

const REMOTE = "mcp-remote";
const DIRECT = "no relay";
const PEERS = [PYTHON, REMOTE];
const IN_FLIGHT = 32;

/** How to start each relay, each on a machine of its own. */
async function relays(
  stack: AsyncDisposableStack,
  server: { url: string; connection: Connection },
  ourFlags: readonly string[] = [],
): Promise<Record<string, () => Promise<StdioPeer>>> {
  const { url, connection } = server;
  const starter = (...argv: string[]): () => Promise<StdioPeer> => {
    const machine = stack.use(new Machine({ PAPAYA_API_URL: url }));
    writeConnectedHome(machine.home, server, connection);
    return () => StdioPeer.open(machine, argv);
  };
  const node = requireProgram("node", Deno.env.toObject(), "/");
  const remoteFlags = [
    "--transport",
    "http-only",
    "--header",
    `Authorization: Bearer ${connection.token}`,
  ];
  return {
    [OURS]: starter(EXECUTABLE, "mcp", "passthrough", ...ourFlags),
    [PYTHON]: starter(await pythonClient("0.22.1"), "mcp", "passthrough"),
    [REMOTE]: starter(node, await mcpRemote(), hostedMcpUrl(url), ...remoteFlags),
  };
}

function each<From>(
  all: Record<string, From>,
  contender: (one: From, name: string) => Contender,
): Record<string, Contender> {
  return Object.fromEntries(Object.entries(all).map(([name, one]) => [name, contender(one, name)]));
}

async function starting(
  bench: Bench,
  tools: number,
  latencyMs: number,
  { plugin = false } = {},
): Promise<void> {
  const name = `Spawn to \`tools/list\`${
    plugin ? " in Claude Code's plugin" : ""
  }, ${tools} more tools, ${latencyMs} ms of latency`;
  if (!bench.wants(name)) return;
  await using stack = new AsyncDisposableStack();
  const papaya = stack.use(await spawnPapaya({ record: false, latencyMs }));
  await papaya.control("addTools", { count: tools });
  const server = { ...papaya, connection: await papaya.control("connect") };
  const starters = await relays(stack, server, plugin ? ["--harness", "claude", "--plugin"] : []);
  // It is the slower peer by far, and the other cases have its figure.
  if (plugin) delete starters[PYTHON];
  const peers = Object.keys(starters).filter((name) => name !== OURS);
  await bench.compare({
    name,
    rounds: 9,
    contenders: each(starters, (start) => async () => {
      const began = performance.now();
      await using peer = await start();
      const listed = (await peer.request("tools/list")).tools;
      const ms = performance.now() - began;
      ok(listed.length > tools);
      await peer.call("whoami");
      return { ms, mb: residentMb(peer.pid) };
    }),
    targets: [
      { metric: "ms", timesBetter: plugin ? 20 : latencyMs ? 4 : 6, than: peers },
      { metric: "mb", atMostShare: 0.6, of: peers },
    ],
  });
}

type Fetcher = (bytes: number) => Promise<unknown>;

async function calling(bench: Bench, rules: number): Promise<void> {
  await using stack = new AsyncDisposableStack();
  const quick = fileURLToPath(import.meta.resolve("../quick_mcp.ts"));
  const config = fileURLToPath(import.meta.resolve("../../../deno.json"));
  const child = new Deno.Command(Deno.execPath(), {
    args: ["run", "-A", "--config", config, quick, String(rules)],
    stdout: "piped",
  }).spawn();
  stack.defer(() => (child.kill(), child.status.then(() => {})));
  const server = JSON.parse(
    new TextDecoder().decode((await child.stdout.getReader().read()).value),
  );

  const direct: Fetcher = async (bytes) => {
    const body = JSON.stringify({ id: 1, method: "tools/call", params: { arguments: { bytes } } });
    const { result } = await (await fetch(hostedMcpUrl(server.url), { method: "POST", body }))
      .json();
    strictEqual(result.content[0].text.length, bytes);
  };
  const peers: Record<string, { pid: number; fetcher: Fetcher }> = {};
  for (const [name, start] of Object.entries(await relays(stack, server))) {
    // The first start fills caches, which takes memory that no later one needs.
    await (await start())[Symbol.asyncDispose]();
    const peer = stack.use(await start());
    const fetcher: Fetcher = async (bytes) =>
      strictEqual((await peer.call("get_bytes", { bytes })).length, bytes);
    peers[name] = { pid: peer.pid, fetcher };
  }
  const median = async (fetcher: Fetcher, bytes: number, calls: number): Promise<number> => {
    const times = [];
    while (times.length < calls) times.push(await timed(() => fetcher(bytes)));
    return quantile(times, 0.5);
  };
  /** The Python client opens a session for every call, so it gets fewer. */
  const share = (name: string, calls: number): number =>
    name === PYTHON ? Math.ceil(calls / 50) : calls;

  for (const [size, bytes, calls] of [["1 KB", 1000, 200], ["10 MB", 1e7, 1]] as const) {
    if (rules > 1 && calls === 1) continue;
    await bench.compare({
      name: `Time added to a call, ${size} result, ${rules.toLocaleString("en")} ${
        rules > 1 ? "rules" : "rule"
      }`,
      rounds: 21,
      contenders: each(peers, ({ fetcher }, name) => async () => ({
        ms: await median(fetcher, bytes, share(name, calls)) - await median(direct, bytes, calls),
      })),
      targets: [{ metric: "ms", atMostShare: 0.5, of: [REMOTE] }],
    });
    if (calls === 1 || rules > 1) continue;

    const burst = async (fetcher: Fetcher, total: number): Promise<number> => {
      let left = total;
      const worker = async (): Promise<void> => {
        while (left-- > 0) await fetcher(bytes);
      };
      return total * 1000 /
        await timed(() => Promise.all(Array.from({ length: IN_FLIGHT }, worker)));
    };
    await bench.compare({
      name: `A burst of calls, ${IN_FLIGHT} at a time`,
      rounds: 5,
      contenders: {
        ...each(peers, ({ pid, fetcher }, name) => async () => ({
          perSecond: await burst(fetcher, share(name, 3000)),
          mb: residentMb(pid),
        })),
        [DIRECT]: async () => ({ perSecond: await burst(direct, 3000) }),
      },
      targets: [
        { metric: "perSecond", timesBetter: 4, than: [REMOTE] },
        { metric: "mb", atMostShare: 1, of: PEERS },
      ],
    });
  }
}

export default {
  title: "The pass-through",
  async run(bench) {
    await starting(bench, 10, 0);
    await starting(bench, 1000, 0);
    await starting(bench, 10, 50);
    await starting(bench, 10, 50, { plugin: true });
    await starting(bench, 1000, 50, { plugin: true });
    await calling(bench, 1);
    await calling(bench, 1000);
  },
} satisfies Suite;
