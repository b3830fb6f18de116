/**
 * `listen` beside the Python client, each against a stand-in of its own, running a harness that
 * does nothing but note when it started.
 *
 * @module
 */

import { join } from "pathe";
import { launcherScript } from "../../../src/lib/platform.ts";
import { writeConnectedHome } from "../../connected.ts";
import { type SpawnedPapaya, spawnPapaya } from "../../local-papaya/mod.ts";
import { EXECUTABLE, Machine, type Started, until } from "../../machine.ts";
import { pythonClient } from "../../peers/mod.ts";
import { residentMb, timed } from "../measure.ts";
import { type Contender, OURS, PYTHON, type Suite } from "../suite.ts";

const TEN_MINUTES = 600_000;

interface Rig extends AsyncDisposable {
  papaya: SpawnedPapaya;
  listener: Started;
  /** The lines that the harness has written, one for each run. */
  runs(): string[];
  /** Waits until this many events are finished, and checks that each ran once. */
  finished(count: number): Promise<void>;
}

async function startRig(program: string, note: string, latencyMs = 0): Promise<Rig> {
  await using stack = new AsyncDisposableStack();
  const papaya = stack.use(await spawnPapaya({ record: false, latencyMs }));
  const machine = stack.use(new Machine({ PAPAYA_API_URL: papaya.url }));
  writeConnectedHome(machine.home, papaya, await papaya.control("connect"));
  const record = join(machine.root, "runs");
  const harness = machine.script("harness", `${note} >> '${record}'`);
  // A first run fills each runtime's cache of parsed code.
  await machine.run(["listen", "--explain-match", record], { program });
  // Both get one slot, and otherwise their defaults.
  const listener = machine.start(["listen", "--run", harness, "--max-concurrent", "1"], {
    program,
  });
  const runs = (): string[] => Deno.readTextFileSync(record).split("\n").slice(0, -1);
  const finished = async (count: number): Promise<void> => {
    const done = async (): Promise<boolean> => (await papaya.control("progress")).finished >= count;
    // Each run adds a byte at least. The file is cheaper to watch than the server.
    const size = (): number => Deno.statSync(record).size;
    await until(() => size() >= count && done(), `${count} runs`, TEN_MINUTES);
    if (runs().length !== count) throw new Error(`${runs().length} runs for ${count} events.`);
  };
  machine.write(record, "");
  await until(async () => (await papaya.control("progress")).sockets > 0, () => listener.stderr);
  // The Python client skips whatever is in the stream until it has written its first cursor.
  await until(() => Deno.readDirSync(machine.home).some(({ name }) => name.startsWith("events-")));
  const owned = stack.move();
  return { papaya, listener, runs, finished, [Symbol.asyncDispose]: () => owned.disposeAsync() };
}

function doorbellToStart(rig: Rig): Contender {
  return async (round) => {
    const rungAt = performance.timeOrigin + performance.now();
    await rig.papaya.control("assign");
    await rig.finished(round + 1);
    await settled(rig);
    return { ms: Number(rig.runs().at(-1)) / 1e6 - rungAt };
  };
}

/** Waits until the listener has acked everything, and so has nothing left to do. */
function settled({ papaya }: Rig): Promise<unknown> {
  return until(async () => {
    const { head, acked } = await papaya.control("progress");
    return Object.values(acked).includes(head);
  });
}

/** Time for each event of a backlog that arrives at once. */
function drain(program: string, count: number, latencyMs = 0): Contender {
  return async () => {
    await using rig = await startRig(program, "echo", latencyMs);
    const ms = await timed(async () => {
      await rig.papaya.control("assignMany", { count });
      await rig.finished(count);
    });
    return { ms: ms / count, mb: residentMb(rig.listener.pid, "peak") };
  };
}

/** Uses each part of the runtime that a listener needs, once, and nothing of ours. */
const LEAST_LISTENER = `
  import { DatabaseSync } from "node:sqlite";
  const url = Deno.env.get("PAPAYA_API_URL");
  new DatabaseSync("ledger").exec("PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS t (id)");
  await (await fetch(url)).text();
  await new Promise((resolve) => new WebSocket(url + "/agent-client/ws").onclose = resolve);
  const child = new Deno.Command("echo", { stdout: "piped" }).spawn();
  await Promise.all([child.stdout.getReader().read(), child.status]);
  setTimeout(() => {}, 60_000);
  console.log("idle");`;

async function leastListenerMb(kind: "now" | "private"): Promise<number> {
  await using papaya = await spawnPapaya();
  await using machine = new Machine({ PAPAYA_API_URL: papaya.url });
  const script = machine.write(join(machine.root, "least.js"), LEAST_LISTENER);
  const launcher = launcherScript(Deno.execPath(), script);
  const program = machine.write(join(machine.root, "least"), launcher, 0o755);
  await machine.start([], { program }).shows(/idle/);
  const warmed = machine.start([], { program });
  await warmed.shows(/idle/);
  return residentMb(warmed.pid, kind);
}

const suite: Suite = {
  title: "The listener",
  async run(bench) {
    const python = await pythonClient("0.22.1");
    const both = <T>(make: (program: string) => T): Record<string, T> => ({
      [OURS]: make(EXECUTABLE),
      [PYTHON]: make(python),
    });

    for (const latencyMs of [0, 50]) {
      const name = `Doorbell to harness start, ${latencyMs} ms of latency`;
      if (!bench.wants(name)) continue;
      await using ours = await startRig(EXECUTABLE, "date +%s%N", latencyMs);
      await using theirs = await startRig(python, "date +%s%N", latencyMs);
      await bench.compare({
        name,
        contenders: { [OURS]: doorbellToStart(ours), [PYTHON]: doorbellToStart(theirs) },
        targets: latencyMs ? [] : [{ metric: "ms", timesBetter: 3, than: [PYTHON] }],
      });
    }

    for (const kind of ["now", "private"] as const) {
      await bench.compare({
        name: `${kind === "now" ? "Resident" : "Private"} memory when idle after one job`,
        rounds: 3,
        contenders: {
          ...both((program) => async () => {
            await using rig = await startRig(program, "echo");
            await rig.papaya.control("assign");
            await rig.finished(1);
            await settled(rig);
            return { mb: residentMb(rig.listener.pid, kind) };
          }),
          "Deno with a socket, SQLite and a child": async () => ({
            mb: await leastListenerMb(kind),
          }),
        },
        targets: [{ metric: "mb", atMostShare: 0.6, of: [PYTHON] }],
      });
    }

    await bench.compare({
      name: "Each event of a backlog of 100",
      rounds: 3,
      warmUp: false,
      contenders: both((program) => drain(program, 100)),
      targets: [{ metric: "ms", timesBetter: 10, than: [PYTHON] }],
    });

    await bench.compare({
      name: "Each event of a backlog of 30, 50 ms of latency",
      rounds: 3,
      warmUp: false,
      contenders: both((program) => drain(program, 30, 50)),
    });

    await bench.compare({
      name: "Each event of a backlog of 10,000",
      rounds: 1,
      warmUp: false,
      contenders: { [OURS]: drain(EXECUTABLE, 10_000), "ours, of 100": drain(EXECUTABLE, 100) },
      targets: [{ metric: "ms", atMostShare: 1.1, of: ["ours, of 100"] }],
    });
  },
};

export default suite;
