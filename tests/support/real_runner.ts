import { join } from "pathe";
import { HOSTS } from "../../src/hosts/registry.ts";
import { openSandbox } from "../../src/jobs/sandbox/sandbox.ts";
import { LineSplitter } from "../../src/lib/lines.ts";
import { runProcess } from "../../src/lib/process.ts";
import { EXECUTABLE } from "../../tools/machine.ts";
import { DEFAULT_CONFINEMENT } from "./confinement.ts";
import { realListener } from "./real_listener.ts";

/** A command that runs until the rig's `letGo()`. */
export const HELD = "touch held; until [ -e go ]; do sleep 0.05; done";

/** The runner of the real `host`, with no listener around it. */
export async function realRunner(
  host,
  { sandbox = true, trusted = false, lineLimit = 4 * 1024 * 1024 } = {},
) {
  const rig = await realListener(host, undefined, { trusted });
  const { machine } = rig;
  const { runner } = await HOSTS[host].load();
  const scratch = join(machine.root, "scratch");
  const held = new DisposableStack();
  const place = { directory: machine.work, home: machine.home, scratch };
  const contextFile = machine.write(join(scratch, "context.md"), "You are a test.");
  const relay = {
    command: EXECUTABLE,
    args: ["mcp", "passthrough", "--harness", host],
    env: machine.environment({ PAPAYA_JOB_ID: "job-1", PAPAYA_AGENT_HOME: machine.home }),
  };
  const confinement = { ...DEFAULT_CONFINEMENT, sandbox };
  const access = { writable: [machine.work], readable: [], readOnly: [] };
  const { request: confined } = held.use(
    await openSandbox({
      ...place,
      confinement,
      env: machine.environment(),
      workplace: { directory: machine.work, access, env: {} },
    }),
  );
  const setting = { ...place, ...confined, contextFile, confinement, relay };
  const runs = [];

  /** Gives the runner's handle, and what it has reported so far. */
  function start(overrides = {}) {
    const stopping = new AbortController();
    // A run that hangs must fail its test.
    const signal = AbortSignal.any([stopping.signal, AbortSignal.timeout(60_000)]);
    const run = { progress: [], denials: [], outputs: [], stop: () => stopping.abort() };
    const { result, send } = runner.start({
      ...setting,
      prompt: "Do the job.",
      signal,
      onConversation: (id) => run.conversation = id,
      onProgress: (progress) => run.progress.push(progress),
      onDenial: (denial) => run.denials.push(denial),
      onToolOutput: ({ output }) => run.outputs.push(output),
      async launch({ argv, env, stdin, onLine }) {
        const lines = new LineSplitter(lineLimit, onLine);
        let stderrTail = "";
        const exitCode = await runProcess({
          argv,
          stdin,
          signal,
          cwd: machine.work,
          env: { ...setting.env, ...overrides.env, ...env },
          onStart: (pid) => run.pid = pid,
          onOutput: (text, stream) => stream === "stdout" ? lines.push(text) : stderrTail += text,
        });
        return { exitCode, stderrTail };
      },
      ...overrides,
    });
    runs.push(run);
    return Object.assign(run, { result, send });
  }

  return {
    ...rig,
    runner,
    setting,
    start,
    letGo: () => machine.write(join(machine.work, "go"), ""),
    isRunning: async (command) =>
      (await machine.run(["-xf", command], { program: "pgrep" })).code === 0,
    async [Symbol.asyncDispose]() {
      for (const run of runs) run.stop();
      await Promise.allSettled(runs.map(({ result }) => result));
      held.dispose();
      await rig[Symbol.asyncDispose]();
    },
  };
}
