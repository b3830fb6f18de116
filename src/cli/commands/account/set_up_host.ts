import { type Harness, HARNESS_LABELS } from "../../../agent/harness.ts";
import { installLasting } from "../../../install/installation.ts";
import { isUserError, UserError } from "../../../lib/errors.ts";
import type { Connected } from "../../../signin/connect.ts";
import type { SignInContext } from "../../../signin/sign_in_context.ts";
import { serverArgs } from "../subset/mode.ts";
import type { ConnectFlags } from "./connect.ts";
import { connectedLine } from "./outcome.ts";

/** The last step of `connect`: installs into the host, or prints what the person is to add. */
export async function setUpHost(
  connected: Connected,
  flags: ConnectFlags & { harness: Harness },
  { world, say }: SignInContext,
): Promise<void> {
  const { harness, viaProxy, readOnly } = flags;
  const { HOSTS, serverConfig } = await import("../../../hosts/setup/hosts.entry.ts");
  const setup = {
    env: world.env,
    cwd: world.cwd,
    executable: installLasting(world),
    serverArgs: viaProxy ? serverArgs(["--agent", connected.ref], readOnly) : undefined,
  };
  if (flags.print) return world.stdout.line(JSON.stringify(serverConfig(harness, setup), null, 2));

  const label = HARNESS_LABELS[harness];
  const byDefault = harness === "claude" && !viaProxy && !flags.noInstall;
  if (!flags.install && !byDefault) {
    say(`To give ${label} the papaya tools, connect with --install, or do this yourself:`);
    return HOSTS[harness].instructions(setup).forEach(say);
  }
  try {
    (await HOSTS[harness].install(setup)).forEach(say);
  } catch (cause) {
    if (!isUserError(cause)) throw cause;
    if (cause.code === "host_config_damaged") HOSTS[harness].instructions(setup).forEach(say);
    const message = `The connection is saved, but ${label} is not set up: ${cause.message}`;
    throw new UserError(message, { hint: cause.hint, cause });
  }
  say(
    `${
      connectedLine(connected, false)
    } Open ${label} in any repository, the papaya tools are ready.`,
  );
}
