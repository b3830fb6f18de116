/**
 * `service run`: `listen`, with an exit status that tells the manager whether to start it again.
 *
 * @module
 */

import { backoffMs } from "../lib/backoff.ts";
import { type Clock, sleep } from "../lib/clock.ts";
import { isUserError, messageOf } from "../lib/errors.ts";
import { remove, writeAtomic } from "../lib/files.ts";
import { prepareNetwork } from "../lib/network.ts";
import { TERMINATION_SIGNALS } from "../lib/platform.ts";
import { PRIVATE_VARIABLES, redact } from "../lib/redact.ts";
import { oneLine } from "../lib/text.ts";
import type { World } from "../lib/world.ts";
import type { ListenFlags } from "../listener/flags.ts";
import { serviceFiles, serviceManager, variablesFile } from "./services.ts";
import { readVariables } from "./variables_file.ts";

/** Failures that `connect` cures. The service waits for that, so that nobody has to restart it. */
const NEEDS_A_TOKEN = ["token_rejected", "not_connected", "agent_not_found"];
/** Failures that no restart would cure, besides mistakes in the flags. */
const NEEDS_A_PERSON = [
  ...["config_damaged", "harness_missing", "sandbox_unavailable", "cannot_start"],
  ...["ledger_too_new", "worktree_unusable", "runtime_unavailable"],
];
/** `EX_TEMPFAIL`. The manager starts us again after any failure but its own give-up status. */
const START_AGAIN = 75;
const LONGEST_WAIT_MS = 60_000;
const LARGEST_LOG_BYTES = 5_000_000;

export async function run(name: string, flags: ListenFlags, world: World): Promise<number | void> {
  const files = serviceFiles(name, world);
  remove(files.reason);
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
    const lines = [messageOf(error), ...isUserError(error) ? [error.hint] : []]
      .map((text) => oneLine(redact(text)));
    writeAtomic(files.reason, lines.join(" "));
    const remedy = remedyFor(error);
    if (remedy === "restart") throw error;
    if (remedy === "person") {
      world.stderr.lines([...lines, "The service stays stopped until it is restarted."]);
      return serviceManager().giveUpStatus;
    }
    world.stderr.lines([...lines, "The service starts again once its token works."]);
    // Planned afresh each time, since `connect` may have made a new connection.
    const isAccepted = async (signal: AbortSignal): Promise<boolean> =>
      await (await planOf(flags, { ...world, env })).isAccepted(signal);
    return await tokenWorksAgain(isAccepted, world.clock) ? START_AGAIN : 0;
  }
}

function remedyFor(error: unknown): "token" | "person" | "restart" {
  if (!isUserError(error)) return "restart";
  const { code = "", exitCode } = error;
  if (NEEDS_A_TOKEN.includes(code)) return "token";
  const isMisuse = exitCode === 2 && code !== "api_error";
  return isMisuse || NEEDS_A_PERSON.includes(code) ? "person" : "restart";
}

/** `true` once `isAccepted` says so, and `false` if the service is stopped first. */
async function tokenWorksAgain(
  isAccepted: (signal: AbortSignal) => Promise<boolean>,
  clock: Clock,
): Promise<boolean> {
  const stopped = new AbortController();
  const { signal } = stopped;
  for (const name of ["SIGINT", ...TERMINATION_SIGNALS] as const) {
    Deno.addSignalListener(name, () => stopped.abort());
  }
  for (let failures = 1; !signal.aborted; failures++) {
    await sleep(clock, backoffMs(failures, { longestMs: LONGEST_WAIT_MS }), signal);
    if (await isAccepted(signal).catch(() => false)) return !signal.aborted;
  }
  return false;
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
