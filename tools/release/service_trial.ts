/**
 * A service under whichever `systemctl` or `launchctl` the machine finds, through a `kill -9` in
 * the middle of a job.
 *
 * @module
 */

import { notStrictEqual, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { readText } from "../../src/lib/files.ts";
import { processExists } from "../../src/lib/platform.ts";
import type { ServiceReport } from "../../src/service/services.ts";
import type { startPapaya } from "../local-papaya/mod.ts";
import { type Machine, until } from "../machine.ts";

/** Both managers wait 10 seconds before a restart. */
const RESTART_PATIENCE_MS = 90_000;

/** `machine` is connected to `papaya`, and has no service. */
export async function survivesKill(
  { machine, papaya }: { machine: Machine; papaya: ReturnType<typeof startPapaya> },
  program: string,
): Promise<void> {
  const service = (...args: string[]): ReturnType<Machine["run"]> =>
    machine.run(["service", ...args], { program });
  const succeeds = async (...args: string[]): Promise<void> => {
    const { code, stderr } = await service(...args);
    strictEqual(code, 0, `service ${args[0]} failed: ${stderr}`);
  };
  const listenerOtherThan = (earlier?: number): Promise<number> => {
    let report: ServiceReport | undefined;
    const look = async (): Promise<number | null> => {
      [report] = JSON.parse((await service("status", "--json")).stdout) as ServiceReport[];
      return report?.running && report.pid !== earlier ? report.pid : null;
    };
    return until(look, () => `a new listener: ${JSON.stringify(report)}`, RESTART_PATIENCE_MS);
  };
  const [pids, gate] = [join(machine.root, "pids"), join(machine.root, "gate")];
  const runs = (): number[] => readText(pids)?.match(/\d+/g)?.map(Number) ?? [];
  const job = machine.program(
    "job",
    `appendLine(${JSON.stringify(pids)}, Deno.pid); await gate(${JSON.stringify(gate)});`,
  );
  const install = ["install", "--run", `"${job}"`];

  await succeeds(...install);
  await using cleanup = new AsyncDisposableStack();
  cleanup.defer(async () => void await service("uninstall"));
  const first = await listenerOtherThan();
  papaya.events.assign();
  const interrupted = await until(() => runs()[0], "the job to start");

  Deno.kill(first, "SIGKILL");
  await until(() => !processExists(interrupted), "the job to end with its listener");
  const second = await listenerOtherThan(first);
  notStrictEqual(await until(() => runs()[1], "the job to run again"), interrupted);
  machine.write(gate, "");
  const isReleased = (): boolean => papaya.leases.history.at(-1)?.change === "holder";
  await until(isReleased, "the work to finish");

  await succeeds(...install);
  const third = await listenerOtherThan(second);
  ok(!processExists(second), "installing again left the old listener running");
  await succeeds("uninstall");
  await until(() => !processExists(third), "uninstall to end the listener");
  strictEqual((await service("status", "--json")).stdout.trim(), "[]");
  strictEqual(runs().length, 2, "finished work was done again");
}
