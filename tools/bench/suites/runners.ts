/** From an assignment to the model's first request, on the real hosts with default settings. @module */

import { ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { writeConnectedHome } from "../../connected.ts";
import { spawnPapaya } from "../../local-papaya/mod.ts";
import { OWNER } from "../../local-papaya/state/directory.ts";
import { EXECUTABLE, Machine, until } from "../../machine.ts";
import { pythonClient } from "../../peers/mod.ts";
import { hasSpare, PACKAGES, SOURCES, writePackage } from "../project.ts";
import { type Contender, OURS, PYTHON, type Suite, type Target } from "../suite.ts";

// Named at run time, since the tests' rigs have no types to check.
const { scriptedHosts } = await import(
  import.meta.resolve("../../../tests/support/scripted_hosts.ts")
);

const BY_HAND = "by hand, with our plugin";
const SANDBOXED = "by hand, with our plugin and its sandbox";
const BARE = "by hand, with no Papaya and no sandbox";
const SANDBOX_SETTINGS = JSON.stringify({ sandbox: { enabled: true, failIfUnavailable: true } });
const HOSTS = {
  claude: { label: "Claude Code", harness: "claude-code", byHand: ["--print", "Go."] },
  codex: { label: "Codex", harness: "codex", byHand: ["exec", "Go."] },
};
type Host = keyof typeof HOSTS;

const CASES: { host: Host; latencyMs: number; targets: Target[] }[] = [{
  host: "claude",
  latencyMs: 0,
  targets: [
    { metric: "ms", timesBetter: 6, than: [PYTHON] },
    { metric: "ms", atMostShare: 1.2, of: [SANDBOXED] },
    { metric: "ms", atMostShare: 1.2, of: [BY_HAND] },
    { metric: "ms", atMostShare: 1.2, of: [BARE] },
  ],
}, {
  host: "claude",
  latencyMs: 50,
  targets: [{ metric: "ms", timesBetter: 4, than: [PYTHON] }],
}, {
  host: "codex",
  latencyMs: 0,
  targets: [],
}];

/** A connected machine with the host and the project. */
async function project(held: AsyncDisposableStack, host: Host, latencyMs: number) {
  const papaya = held.use(await spawnPapaya({ record: false, latencyMs }));
  const machine = held.use(new Machine({ PAPAYA_API_URL: papaya.url }));
  // Our default. Claude Code refuses the Python client's, bypassPermissions, when it runs as root.
  machine.env.PAPAYA_CLAUDE_PERMISSION_MODE = "acceptEdits";
  writeConnectedHome(machine.home, papaya, await papaya.control("connect"), { harness: host });
  const model = held.use(await scriptedHosts(machine, host));
  await machine.repository({ ...SOURCES, ".gitignore": "node_modules\n" });
  for (const name of PACKAGES) {
    writePackage(machine, join(machine.work, "node_modules", name), name);
  }
  /** Times `start` until the model is asked, and lets `finish` end the run. */
  async function untilAsked(start: () => Promise<unknown>): Promise<{ ms: number }> {
    let ms: number | undefined;
    const startedAt = performance.now();
    model.script(() => {
      ms = performance.now() - startedAt;
      return { say: "Done." };
    });
    await start();
    ok(ms, "The model was not asked.");
    return { ms };
  }
  return { papaya, machine, model, untilAsked };
}

type Project = Awaited<ReturnType<typeof project>>;

async function listening(
  { papaya, machine, model, untilAsked }: Project,
  host: Host,
  program: string,
): Promise<Contender> {
  const listener = machine.start(["listen", "--harness", HOSTS[host].harness], { program });
  const waitFor = (condition: () => unknown): Promise<unknown> =>
    until(condition, () => `${condition} after:\n${listener.stderr}`, 300_000);
  // Ours must not copy the next spare while another contender is timed.
  const isReady = (): boolean => program !== EXECUTABLE || hasSpare(machine);
  await waitFor(async () => (await papaya.control("progress")).sockets);
  // The Python client skips whatever is in the stream until it has written its first cursor.
  await waitFor(() => Deno.readDirSync(machine.home).some(({ name }) => /^events-/.test(name)));
  await waitFor(isReady);
  return (round) =>
    untilAsked(async () => {
      await papaya.control("assign");
      await waitFor(async () => (await papaya.control("progress")).finished > round);
      ok(model.last?.text.includes("papaya"), `It was told nothing of Papaya: ${listener.stderr}`);
      await waitFor(isReady);
    });
}

export default {
  title: "Starting a job",
  async run(bench) {
    for (const { host, latencyMs, targets } of CASES) {
      const { label, byHand } = HOSTS[host];
      const name = `Assignment to ${label}'s first request, ${latencyMs} ms of latency`;
      if (!bench.wants(name)) continue;
      await using held = new AsyncDisposableStack();
      const ours = await project(held, host, latencyMs);
      const theirs = await project(held, host, latencyMs);
      const person = await project(held, host, latencyMs);
      const installed = await person.machine.run([
        "connect",
        "--password",
        "--harness",
        host,
        "--install",
      ], { stdin: `${OWNER.email}\n${OWNER.password}\n` });
      strictEqual(installed.code, 0, installed.stderr);
      const start = ({ machine, untilAsked }: Project, ...flags: string[]): Contender => () =>
        untilAsked(() => machine.run([...flags, ...byHand], { program: host }));
      await bench.compare({
        name,
        rounds: 7,
        contenders: {
          [OURS]: await listening(ours, host, EXECUTABLE),
          [PYTHON]: await listening(theirs, host, await pythonClient("0.22.1")),
          ...host === "claude" && { [SANDBOXED]: start(person, "--settings", SANDBOX_SETTINGS) },
          [BY_HAND]: start(person),
          [BARE]: start(ours),
        },
        targets,
      });
    }
  },
} satisfies Suite;
