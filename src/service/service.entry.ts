/**
 * The bundle behind the `service` commands, and behind `uninstall`'s removal of services.
 *
 * @module
 */

import { homeOf } from "../home/home.ts";
import { installLasting } from "../install/installation.ts";
import { isUserError, type UserError } from "../lib/errors.ts";
import { makePrivateDirectory, readText, remove, writeAtomic } from "../lib/files.ts";
import { prepareNetwork } from "../lib/network.ts";
import { dirname } from "../lib/paths.ts";
import { PRIVATE_VARIABLES, redact } from "../lib/redact.ts";
import { lastingExecutable } from "../lib/self.ts";
import { oneLine } from "../lib/text.ts";
import type { World } from "../lib/world.ts";
import type { ListenFlags } from "../listener/flags.ts";
import { flagWords, serviceVariables } from "./definition.ts";
import { serviceFiles, serviceManager, serviceReport, variablesFile } from "./services.ts";
import { tokenWorksAgain } from "./token_wait.ts";
import { readVariables } from "./variables_file.ts";

export { installedServices, removeServices, serviceName, serviceReport } from "./services.ts";

/** Refusals that no restart would cure, besides mistakes in the flags. */
const NEEDS_A_PERSON = [
  ...["token_rejected", "not_connected", "agent_not_found", "config_damaged"],
  ...["harness_missing", "sandbox_unavailable", "cannot_start"],
  ...["ledger_too_new", "worktree_unusable", "runtime_unavailable"],
];
/** `EX_TEMPFAIL`. The manager starts us again after any failure but its own give-up status. */
const START_AGAIN = 75;
const LARGEST_LOG_BYTES = 5_000_000;

export async function install(
  name: string,
  flags: ListenFlags,
  { print }: { print: boolean },
  world: World,
): Promise<void> {
  const { stdout, stderr, env } = world;
  const manager = serviceManager();
  const files = serviceFiles(name, world);
  const { carried, withheld } = serviceVariables(env);
  const variables = { ...carried, PAPAYA_AGENT_HOME: homeOf(world) };
  const own = readVariables(variablesFile(world));
  const { planOf } = await import("../listener/listen.entry.ts");
  const plan = await planOf(flags, { ...world, env: { HOME: env.HOME, ...variables, ...own } });
  // The service must not change its agent when a later `connect` changes the default.
  const agent = plan.followsEvents ? plan.agents[0]!.ref : undefined;
  const words = flagWords({ name, startedIn: world.cwd, ...flags, agent });
  const argv = [lastingExecutable(world), "service", "run", ...words];
  const text = manager.render({ name, argv, env: variables, logFile: files.log });
  if (print) return stdout.write(text);

  await plan.prove();
  installLasting(world);
  makePrivateDirectory(dirname(files.log));
  const before = readText(files.definition);
  writeAtomic(files.definition, text);
  await manager.start(name, env).catch((error) => {
    if (before === undefined) remove(files.definition);
    else writeAtomic(files.definition, before);
    throw error;
  });

  const report = await serviceReport(name, world);
  stdout.lines([
    ...plan.agents.map(({ ref, directory }) =>
      oneLine(`The service listens as @${ref} in ${directory}.`)
    ),
    manager.lifetime,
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

function needsAPerson(error: unknown): error is UserError {
  return isUserError(error) &&
    (NEEDS_A_PERSON.includes(error.code ?? "") ||
      (error.exitCode === 2 && error.code !== "api_error"));
}

/** `listen`, with an exit status that tells the manager whether to start it again. */
export async function run(name: string, flags: ListenFlags, world: World): Promise<number | void> {
  const files = serviceFiles(name, world);
  remove(files.refusal);
  keepSmall(files.log);
  const { listen, planOf } = await import("../listener/listen.entry.ts");
  let { env } = world;
  try {
    const stored = readVariables(variablesFile(world));
    const own = { ...stored, [PRIVATE_VARIABLES]: Object.keys(stored).join() };
    env = { ...env, ...own };
    // The runtime reads proxies and certificates from the real environment.
    for (const [variable, value] of Object.entries(own)) Deno.env.set(variable, value);
    prepareNetwork(env);
    return await listen(flags, { ...world, env });
  } catch (error) {
    if (!needsAPerson(error)) throw error;
    const lines = [error.message, error.hint].map((text) => oneLine(redact(text)));
    const waits = error.code === "token_rejected";
    const next = waits
      ? "starts again once its token works"
      : "stays stopped until it is restarted";
    world.stderr.lines([...lines, `The service ${next}.`]);
    writeAtomic(files.refusal, lines.join(" "));
    if (!waits) return serviceManager().giveUpStatus;
    // Planned afresh each time, since `connect` may have made a new connection.
    const isAccepted = async (signal: AbortSignal): Promise<boolean> =>
      await (await planOf(flags, { ...world, env })).isAccepted(signal);
    return await tokenWorksAgain(isAccepted, world.clock) ? START_AGAIN : 0;
  }
}

/** launchd appends to a log for ever. */
function keepSmall(log: string): void {
  const check = async (): Promise<void> => {
    const size = await Deno.stat(log).then(({ size }) => size, () => 0);
    if (size > LARGEST_LOG_BYTES) await Deno.truncate(log).catch(() => {});
  };
  check();
  Deno.unrefTimer(setInterval(check, 60_000));
}
