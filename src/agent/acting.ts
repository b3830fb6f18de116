/**
 * Which agent an interactive session acts as. Its tools and its hooks both ask here, so that they
 * never disagree.
 *
 * @module
 */

import { type Env, variable } from "../lib/env.ts";
import { isUserError } from "../lib/errors.ts";
import { dirname, isSamePath, join, realPath } from "../lib/paths.ts";
import { expandPath, userHome } from "../lib/platform.ts";
import { oneLine } from "../lib/text.ts";
import { type Connection, type ConnectionChoice, resolveConnection } from "./connection.ts";
import { isInJob } from "./in_job.ts";

export interface Acting {
  readonly connection: Connection;
  /** For the person, when a file in the repository made the choice or tried to. */
  readonly explanation?: string;
}

type Place = { env: Env; cwd: string };

/** By the flag, else `PAPAYA_AGENT`, else the nearest `.papaya/agent`, else `connect`. */
export function actingAs(place: Place, choice: ConnectionChoice = {}): Acting {
  const { env } = place;
  // A job acts as its listener does, whatever the repository says or has been connected since.
  if (isInJob(env)) {
    const agent = choice.agent ?? variable(env, "PAPAYA_AGENT_REF");
    const connectionId = variable(env, "PAPAYA_CONNECTION_ID");
    return {
      connection: resolveConnection(place, { ...choice, agent, connectionId, interactive: false }),
    };
  }
  const as = (agent?: string): Connection =>
    resolveConnection(place, { ...choice, agent, interactive: true });
  const named = choice.agent ?? variable(env, "PAPAYA_AGENT");
  const file = named === undefined ? agentFile(place) : undefined;
  if (!file) return { connection: as(named) };
  try {
    const connection = as(file.ref);
    return {
      connection,
      explanation: `Acting as @${connection.agent.ref}, chosen by ${file.path}.`,
    };
  } catch (error) {
    if (!isUserError(error, "agent_not_found")) throw error;
    const connection = as();
    const explanation =
      `${file.path} names "${oneLine(file.ref, 60)}", which is not connected on ` +
      `this machine. Acting as @${connection.agent.ref}.`;
    return { connection, explanation };
  }
}

/** `place`, moved to the folder that a host says its project is in, if there is such a folder. */
export function projectPlace({ env, cwd }: Place, folder: unknown): Place {
  const path = typeof folder === "string" && expandPath(folder, { env, cwd });
  return { env, cwd: path && statOf(path)?.isDirectory ? realPath(path) : cwd };
}

/** The root of the git checkout around `cwd`, else `cwd` itself. */
export function repositoryOf(place: Place): string {
  // Sessions are matched by it, and on Windows the current folder is spelt as it was typed.
  return realPath(foldersUpFrom(place).find(isCheckout) ?? place.cwd);
}

function agentFile(place: Place): { path: string; ref: string } | undefined {
  for (const folder of foldersUpFrom(place)) {
    const path = join(folder, ".papaya", "agent");
    const file = statOf(path);
    // The repository may have made it a link to a device or to something huge.
    if (!file?.isFile || file.size > 65_536) continue;
    const line = Deno.readTextFileSync(path).split(/[\r\n]/).map((each) => each.trim())
      .find((each) => each && !each.startsWith("#"));
    if (line) return { path, ref: line.replace(/^@/, "") };
  }
  return undefined;
}

/** Nearest first, as far as a checkout's root or the user's home. */
function foldersUpFrom({ env, cwd }: Place): string[] {
  const top = userHome(env);
  const folders = [];
  for (let folder = join(cwd);; folder = dirname(folder)) {
    folders.push(folder);
    if (isSamePath(folder, top) || folder === dirname(folder) || isCheckout(folder)) return folders;
  }
}

function isCheckout(folder: string): boolean {
  return statOf(join(folder, ".git")) !== undefined;
}

function statOf(path: string): Deno.FileInfo | undefined {
  try {
    return Deno.statSync(path);
  } catch {
    return undefined;
  }
}
