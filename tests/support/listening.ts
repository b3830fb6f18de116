import { join } from "pathe";
import { readText } from "../../src/lib/files.ts";
import { processExists } from "../../src/lib/platform.ts";
import { joinCommand } from "../../src/lib/shell.ts";
import { until } from "../../tools/machine.ts";
import { connectedMachine } from "./connected_machine.ts";

/** A connected machine with a scripted harness, and ways to watch a listener run it. */
export function listening(settings = {}, options = {}) {
  const world = connectedMachine(settings, options);
  const { papaya, machine, connection } = world;
  const path = (name) => join(machine.root, name);
  const read = (name) => readText(path(name)) ?? "";
  const lines = (name) => read(name).split("\n").filter(Boolean);
  machine.env.OUT = machine.root;

  /** The harness records each job's id in `runs`, then runs `body`. `gate(x)` waits for `open(x)`. */
  const job = (body = "") =>
    machine.program("harness", `appendLine("runs", env.PAPAYA_JOB_ID);\n${body}`);
  /** The same as a shell script, for a test that needs `sh`. */
  const harness = (body = "") =>
    machine.script(
      "harness",
      `gate() { until [ -e "$OUT/$1" ]; do sleep 0.02; done; }
       echo "$PAPAYA_JOB_ID" >> "$OUT/runs"
       ${body}`,
    );
  job();
  const runs = () => lines("runs").map((job) => Number(job.replace("event-", "")));
  const endings = () =>
    papaya.leases.history.filter(({ change }) => !["acquired", "renewed"].includes(change));

  return {
    ...world,
    path,
    read,
    lines,
    job,
    harness,
    /** A `--run` command that gives the job `words`. */
    jobWith: (...words) => joinCommand([...machine.withoutLauncher("harness"), ...words]),
    runs,
    endings,
    open: (gate) => machine.write(path(gate), ""),
    once: (flags = [], options = {}) =>
      machine.run(["listen", "--once", "--run", "harness", ...flags], options),
    /** Resolves when the listener has its doorbell open. */
    async listen(flags = [], options = {}) {
      const before = papaya.doorbell.ears.size;
      const listener = machine.start(["listen", "--run", "harness", ...flags], options);
      await until(() => papaya.doorbell.ears.size > before, () => `a socket: ${listener.stderr}`);
      return listener;
    },
    ran: (count) => until(() => runs().length >= count, () => `${count} runs, not ${runs()}`),
    ended: (count) => until(() => endings().length >= count && endings(), `${count} releases`),
    acked: () => until(() => connection.acked === papaya.events.head),
    cursorPath: join(machine.home, `events-cursor-${connection.id}.json`),
  };
}

/** A killed process stays listed until it is reaped, which is not being alive. */
export function isAlive(pid) {
  try {
    return !/\) Z /.test(Deno.readTextFileSync(`/proc/${pid}/stat`));
  } catch {
    return Deno.build.os !== "linux" && processExists(Number(pid));
  }
}
