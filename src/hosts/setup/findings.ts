/**
 * What is right and wrong with a host's set-up, for `doctor`.
 *
 * @module
 */

import { isAbsolute, isSameFile } from "../../lib/paths.ts";
import { DEFAULT_HARNESS, type Harness, HOSTS } from "../registry.ts";
import { variable } from "../../lib/env.ts";
import { isUserError } from "../../lib/errors.ts";
import { findProgram } from "../../lib/platform.ts";
import { slug } from "../../lib/text.ts";
import { serverExecutable } from "../server_command.ts";
import type { Finding, Installation, Setup } from "./installer.ts";
import { outdatedPluginFiles, pluginFolder } from "./plugin.ts";

/** What a program started from a desktop launcher can count on. */
const BARE_PATH = "/usr/bin:/bin:/usr/sbin:/sbin";

/** `agentRef` is the agent that `connect` chose for it, or "" for the person. Without it, a host need not be set up. */
export async function inspectHost(
  harness: Harness,
  setup: Setup,
  agentRef?: string,
): Promise<Finding[]> {
  const { label, load } = HOSTS[harness];
  const flags = harness === DEFAULT_HARNESS ? "" : ` --harness ${harness} --install`;
  const fix = `Run papaya-agent connect${flags}`;
  let found: Installation;
  try {
    found = (await load()).installer.installation(setup);
  } catch (error) {
    if (!isUserError(error, "host_config_damaged")) throw error;
    return [{ message: error.message, fix: error.hint }];
  }
  if (!found.plugin && !found.servers.length) {
    const message = `${label} has neither the plugin nor a papaya server.`;
    // A machine that only listens needs no plugin.
    return agentRef === undefined ? [] : [{ message, fix, harmless: true }];
  }
  return [
    ...found.plugin ? [pluginFinding(found, setup, label, fix)] : [],
    ...found.servers.length ? [] : [{ message: `${label} has no papaya server.`, fix }],
    ...found.servers.map((server) => serverFinding(server, setup, agentRef, fix)),
  ];
}

function pluginFinding(found: Installation, setup: Setup, label: string, fix: string): Finding {
  const folder = found.pluginFolder ?? pluginFolder(setup);
  if (!isSameFile(folder, pluginFolder(setup))) {
    return { message: `${label} loads another client's plugin, from ${folder}.`, fix };
  }
  if (outdatedPluginFiles(setup).length) {
    return { message: `The plugin in ${folder} is not what this executable writes.`, fix };
  }
  return { message: `${label} has hooks for ${found.hookEvents.join(", ")}.` };
}

function serverFinding(
  { file, entry }: Installation["servers"][number],
  { env }: Setup,
  agentRef: string | undefined,
  fix: string,
): Finding {
  const subject = `The papaya server in ${file}`;
  const fallback = /^\$\{PAPAYA_AGENT_BIN:-(.*)\}$/.exec(entry.command)?.[1];
  const program = fallback
    ? variable(env, "PAPAYA_AGENT_BIN") ?? fallback
    : serverExecutable(entry);
  if (!findProgram(program, env, "/")) {
    return { message: `${subject} runs ${program}, which is missing.`, fix };
  }
  if (!isAbsolute(program) && !findProgram(program, { PATH: BARE_PATH }, "/")) {
    return { message: `${subject} needs your shell's PATH, which a desktop launcher lacks.`, fix };
  }
  const pinned = /--agent[ =](\S+)/.exec(entry.args.join(" "))?.[1];
  if (pinned && agentRef && slug(pinned) !== agentRef) {
    return {
      message: `${subject} acts as @${slug(pinned)}, not as the connected @${agentRef}.`,
      fix: "Remove that entry, or give it a name of its own.",
    };
  }
  return { message: `${subject} runs ${program}.` };
}
