/**
 * `service install`. It refuses whatever it can tell would keep the service from working.
 *
 * @module
 */

import { homeOf } from "../home/home.ts";
import { installLasting } from "../install/installation.ts";
import { UserError } from "../lib/errors.ts";
import { makePrivateDirectory, readText, remove, writeAtomic } from "../lib/files.ts";
import { dirname } from "../lib/paths.ts";
import { expandPath } from "../lib/platform.ts";
import { lastingExecutable } from "../lib/self.ts";
import { oneLine } from "../lib/text.ts";
import type { World } from "../lib/world.ts";
import type { ListenFlags } from "../listener/flags.ts";
import type { Plan } from "../listener/listen.entry.ts";
import { flagWords, serviceVariables } from "./definition.ts";
import type { Installed } from "./manager.ts";
import { requireUsable } from "./recorded_paths.ts";
import { serviceFiles, serviceManager, serviceReport, variablesFile } from "./services.ts";
import { readVariables } from "./variables_file.ts";

export async function install(
  name: string,
  flags: ListenFlags,
  { print }: { print: boolean },
  world: World,
): Promise<void> {
  const { stdout, stderr, env } = world;
  const manager = serviceManager();
  const files = serviceFiles(name, world);
  const { carried, withheld, paths } = serviceVariables(world);
  const variables = { ...carried, PAPAYA_AGENT_HOME: homeOf(world) };
  const own = readVariables(variablesFile(world));
  const { planOf } = await import("../listener/listen.entry.ts");
  const plan = await planOf(flags, { ...world, env: { HOME: env.HOME, ...variables, ...own } });
  // The service must not change its agent when a later `connect` changes the default.
  const agent = plan.followsEvents ? plan.agents[0]!.ref : undefined;
  const words = flagWords({ name, startedIn: world.cwd, ...flags, agent });
  const executable = lastingExecutable(world);
  const { text, lifetime } = await manager.define({
    name,
    argv: [executable, "service", "run", ...words],
    env: variables,
    logFile: files.log,
  }, env);
  if (print) return stdout.write(text);

  const commands = (await plan.prove())
    .flatMap(({ program }) => "command" in program ? program.command.slice(0, 1) : []);
  const folders = [...plan.agents.map(({ directory }) => directory), ...flags.repo]
    .concat(flags.allowRead, flags.allowWrite).map((path) => expandPath(path, world));
  requireUsable([executable, homeOf(world), ...folders, ...commands, ...paths], manager, env);
  const service = { name, file: files.definition };
  await refuseOtherListeners(service, plan, world);

  installLasting(world);
  makePrivateDirectory(dirname(files.log));
  await writeAndStart(service, text, world);

  const report = await serviceReport(name, world);
  stdout.lines([
    ...plan.agents.map(({ ref, directory }) =>
      oneLine(`The service listens as @${ref} in ${directory}.`)
    ),
    lifetime,
    `  File: ${report.file}`,
    `  Log:  ${report.log_command}`,
  ]);
  const missing = withheld.filter((variable) => !(variable in own));
  if (!missing.length) return;
  stderr.lines([
    `It does not get ${missing.join(", ")}, since its file holds no secrets.`,
    `If jobs need that, write NAME=value lines in ${variablesFile(world)} (mode 600), then run:`,
    `  ${report.restart_command}`,
  ]);
}

/** A connection has one listener, so the service could only fail. Its own is about to be replaced. */
async function refuseOtherListeners(service: Installed, plan: Plan, world: World): Promise<void> {
  const { listenerReport } = await import("../listener/ledgers.entry.ts");
  for (const { ref, connectionId } of plan.agents) {
    const listener = listenerReport(homeOf(world), connectionId);
    if (!listener?.alive) continue;
    const { pid } = await serviceManager().state(service, world.env);
    if (pid !== undefined && pid === listener.process?.pid) continue;
    throw new UserError(`A listener is already running for @${ref} on this machine.`, {
      hint: "Stop it, then run this again. papaya-agent status shows which it is.",
    });
  }
}

/** If it does not start, the file is put back as it was. */
async function writeAndStart(service: Installed, text: string, { env }: World): Promise<void> {
  const manager = serviceManager();
  const before = readText(service.file);
  writeAtomic(service.file, text);
  try {
    await manager.start(service, env);
  } catch (error) {
    if (before !== undefined) writeAtomic(service.file, before);
    else {
      // It may have been enabled already.
      await manager.stop(service.name, env).catch(() => {});
      remove(service.file);
    }
    throw error;
  }
}
