import { DEFAULT_HARNESS, type Harness, HOSTS } from "../../../hosts/registry.ts";
import { installLasting } from "../../../install/installation.ts";
import { isUserError, UserError } from "../../../lib/errors.ts";
import type { Connected, ConnectedPerson } from "../../../signin/connect.ts";
import type { SignInContext } from "../../../signin/sign_in_context.ts";
import { serverArgs } from "../subset/mode.ts";
import { connectedLine } from "./outcome.ts";

/** The last step of `connect`: installs into the host, or prints what the person is to add. */
export async function setUpHost(
  connected: Connected | ConnectedPerson,
  flags: Record<"viaProxy" | "readOnly" | "print" | "install" | "noInstall", boolean>,
  harness: Harness,
  { world, say }: SignInContext,
): Promise<void> {
  const { viaProxy, readOnly } = flags;
  const { serverConfig } = await import("../../../hosts/setup/hosts.entry.ts");
  const setup = {
    env: world.env,
    cwd: world.cwd,
    executable: installLasting(world),
    serverArgs: viaProxy && "ref" in connected
      ? serverArgs(["--agent", connected.ref], readOnly)
      : undefined,
  };
  if (flags.print) return world.stdout.line(JSON.stringify(serverConfig(harness, setup), null, 2));

  const { label, load } = HOSTS[harness];
  const { installer } = await load();
  const listening = "agent" in connected ? listeningStep(connected, harness) : [];
  const byDefault = harness === DEFAULT_HARNESS && !viaProxy && !flags.noInstall;
  if (!flags.install && !byDefault) {
    say(`To give ${label} the papaya tools, connect with --install, or do this yourself:`);
    return [...installer.instructions(setup), ...listening].forEach(say);
  }
  try {
    (await installer.install(setup)).forEach(say);
  } catch (cause) {
    if (!isUserError(cause)) throw cause;
    if (cause.code === "host_config_damaged") installer.instructions(setup).forEach(say);
    const message = `The connection is saved, but ${label} is not set up: ${cause.message}`;
    throw new UserError(message, { hint: cause.hint, cause });
  }
  say(
    `${
      connectedLine(connected, false)
    } Open ${label} in any repository, the papaya tools are ready.`,
  );
  listening.forEach(say);
}

/** Any connection can listen, but only some hosts can run the jobs. */
function listeningStep({ ref }: Connected, harness: Harness): string[] {
  const flags = harness === DEFAULT_HARNESS
    ? ""
    : HOSTS[harness].runsJobs
    ? ` --harness ${harness}`
    : ` --agent ${ref}`;
  return [
    "To have it take work while you are away, run this in a repository:",
    `  papaya-agent listen${flags}`,
  ];
}
