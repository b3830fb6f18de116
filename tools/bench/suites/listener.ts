/**
 * `listen` beside the Python client, each against a stand-in of its own, running a harness that
 * does nothing but note when it started.
 *
 * @module
 */

import { join } from "pathe";
import { writeConnectedHome } from "../../connected.ts";
import { type SpawnedPapaya, spawnPapaya } from "../../local-papaya/mod.ts";
import { EXECUTABLE, Machine, type Started, until } from "../../machine.ts";
import { pythonClient } from "../../peers/mod.ts";
import { residentMb, settling, timed, wakeUps } from "../measure.ts";
import { type Contender, OURS, PYTHON, type Sample, type Suite } from "../suite.ts";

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

/** After one job. */
async function idle(program: string): Promise<Sample> {
  await using rig = await startRig(program, "echo");
  await rig.papaya.control("assign");
  await rig.finished(1);
  await settled(rig);
  await settling();
  const { pid } = rig.listener;
  return { wakeUps: await wakeUps(pid), mb: residentMb(pid, "private") };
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

    await bench.compare({
      name: "An idle listener's wake-ups and private memory",
      rounds: 1,
      warmUp: false,
      contenders: both((program) => () => idle(program)),
      targets: [
        { metric: "mb", atMostShare: 1 / 3, of: [PYTHON] },
        { metric: "wakeUps", under: 1 },
      ],
    });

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
