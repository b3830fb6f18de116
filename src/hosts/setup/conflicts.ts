/**
 * The Papaya servers in hosts' own settings, who each acts as, and removing one.
 *
 * An entry may come from a repository, so none of its variables is expanded, and a stored token is
 * sent only to the server that issued it.
 *
 * @module
 */

import { apiOf, readAgents, resolveConnection } from "../../agent/connection.ts";
import { homeOf } from "../../home/home.ts";
import { isUserError, usageError, UserError } from "../../lib/errors.ts";
import { exists, writeAtomic } from "../../lib/files.ts";
import { isRecord, valueAt } from "../../lib/json.ts";
import { basename, isAbsolute, isSamePath } from "../../lib/paths.ts";
import { findProgram } from "../../lib/platform.ts";
import { capture } from "../../lib/process.ts";
import { redact } from "../../lib/redact.ts";
import type { World } from "../../lib/world.ts";
import { whoami } from "../../papaya/agent_api.ts";
import type { Identity } from "../../papaya/answers.ts";
import { textAt } from "../../papaya/events.ts";
import { Http } from "../../papaya/http.ts";
import { type Harness, harnessNamed, HOSTS } from "../registry.ts";
import { exactText, isForPapaya, isPapayaAddress, JsonFile } from "./config_files.ts";
import type { ServerTable } from "./installer.ts";
import { readToml, withoutTable } from "./toml_file.ts";

interface Server extends ServerTable {
  readonly id: string;
  readonly harness: Harness;
  readonly name: string;
  /** Of a server that is reached over HTTP, less anything that could be a secret. */
  readonly url: string | undefined;
  readonly words: readonly string[];
  /** The server that its variables name. */
  readonly asksFor: string | null;
  /** Whether it runs this client on this home, as something that is connected there. */
  readonly owned: boolean;
  /** A client with its token, or why there is none. */
  readonly client: Http | string;
}

function tableAt({ file, keys }: ServerTable): Record<string, unknown> {
  const table = file.endsWith(".toml")
    ? valueAt(readToml(file), ...keys)
    : new JsonFile(file).get(...keys);
  return isRecord(table) ? table : {};
}

async function serversOf(
  harness: Harness,
  directory: string | undefined,
  world: World,
): Promise<Server[]> {
  const apiUrl = readAgents(homeOf(world)).config.server_url ?? undefined;
  const tables = (await HOSTS[harness].load()).installer.serverTables(world.env, directory);
  return tables.flatMap((table) =>
    Object.entries(tableAt(table)).filter(([, entry]) => isForPapaya(entry, apiUrl)).map(
      ([name, entry]) => {
        const id = `${harness}:${table.scope}:${name}${
          table.directory ? `@${table.directory}` : ""
        }`;
        const words = ["command", "args"].flatMap((key) => valueAt(entry, key) ?? []).map(String);
        const address = URL.parse(textAt(entry, "url") ?? textAt(entry, "httpUrl") ?? "");
        const access = address
          ? overHttp(address, entry, apiUrl)
          : overStdio(words, entry, harness, table, world);
        return {
          ...table,
          id,
          harness,
          name,
          words,
          url: address ? address.origin + address.pathname : undefined,
          asksFor: URL.parse(textAt(entry, "env", "PAPAYA_API_URL") ?? "")?.origin ?? null,
          ...access,
        };
      },
    )
  );
}

type Access = Pick<Server, "owned" | "client">;

function overHttp({ origin, protocol }: URL, entry: unknown, apiUrl: string | undefined): Access {
  const headers = ["headers", "http_headers"].map((key) => valueAt(entry, key)).filter(isRecord);
  const [, header] =
    headers.flatMap(Object.entries).find(([name]) => /^authorization$/i.test(name)) ?? [];
  const token = /^Bearer (pagc_[\w-]+)$/i.exec(String(header))?.[1];
  if (!token) return { owned: false, client: "The entry itself holds no token." };
  const isSafe = isPapayaAddress(origin, apiUrl) && (protocol === "https:" || origin === apiUrl);
  return {
    owned: false,
    client: isSafe
      ? new Http({ apiUrl: origin, credentials: { token: () => token } })
      : "Its address is not one to send a token to.",
  };
}

function overStdio(
  words: readonly string[],
  entry: unknown,
  host: Harness,
  { scope }: ServerTable,
  world: World,
): Access {
  const line = words.join(" ");
  if (!words.some((word) => /^papaya-agent/.test(basename(word)))) {
    return { owned: false, client: "It runs another program." };
  }
  const given = (name: string): string | undefined => textAt(entry, "env", name);
  const flag = (name: string): string | undefined =>
    words.find((word) => word.startsWith(`${name}=`))?.slice(name.length + 1) ??
      (words.includes(name) ? words[words.indexOf(name) + 1] : undefined);
  const { HOME, USERPROFILE } = world.env;
  const own = ["PAPAYA_AGENT_HOME", "PAPAYA_API_URL", "PAPAYA_ENV"].map((
    name,
  ) => [name, given(name)]);
  const place = { cwd: world.cwd, env: { HOME, USERPROFILE, ...Object.fromEntries(own) } };
  const owned = isSamePath(homeOf(place), homeOf(world));
  if (!owned && scope === "project") {
    return { owned, client: "The project gives it a home of its own." };
  }
  if (/ --(user|multi-agent)\b/.test(line)) return { owned, client: "It is not one agent." };
  try {
    const harness = harnessNamed(flag("--harness")) ?? host;
    return {
      owned,
      client: apiOf(
        resolveConnection(place, { agent: flag("--agent") ?? given("PAPAYA_AGENT"), harness }),
      ).http,
    };
  } catch (error) {
    if (!isUserError(error)) throw error;
    return { owned: owned && error.code === "not_connected", client: error.message };
  }
}

/** The ids of those that are not this machine's own. Asks no server, and leaves to `inspectHost` a
 * `papaya` that names its agent. */
export async function strayServers(harness: Harness, world: World): Promise<string[]> {
  return (await serversOf(harness, world.cwd, world)).filter(({ owned, name, words }) =>
    !owned && !(name === "papaya" && words.includes("--agent"))
  ).map(({ id }) => id);
}

export async function listConflicts(
  harnesses: readonly Harness[],
  directory: string | undefined,
  timeoutMs: number,
  world: World,
) {
  const servers = await Promise.all(harnesses.map((each) => serversOf(each, directory, world)));
  return await Promise.all(
    servers.flatMap((ofHost) => ofHost.toSorted((a, b) => a.scope.localeCompare(b.scope))).map(
      async (server) => {
        const { id, harness, scope, file, name, url, words, client } = server;
        const server_url = url ?? (typeof client === "string" ? server.asksFor : client.apiUrl);
        return {
          id,
          harness,
          scope,
          file,
          name,
          transport: url ? "http" : "stdio",
          server_url,
          command: url ? null : withoutSecrets(words),
          environment: environmentOf(server_url),
          ...await identityOf(client, timeoutMs),
          owned_by_this_connection: server.owned,
          remove_with: removeCommand(server, world) ? "cli" : "edit",
        };
      },
    ),
  );
}

function withoutSecrets(words: readonly string[]): string {
  return redact(
    words.join(" ").replace(/((?:token|secret|key|password)[\w-]*[ =:]+)\S+/gi, "$1[redacted]"),
  );
}

function environmentOf(url: string | null): string {
  const host = URL.parse(url ?? "")?.hostname ?? "";
  if (/^(localhost|127\.0\.0\.1|\[::1\])$/.test(host)) return "local";
  if (!/(^|\.)trypapaya\.ai$/.test(host)) return "other";
  return host.includes("staging") ? "staging" : "production";
}

async function identityOf(
  client: Http | string,
  timeoutMs: number,
): Promise<
  { identity: Pick<Identity, "agent" | "workspace"> | null; identity_error: string | null }
> {
  if (typeof client === "string") return { identity: null, identity_error: client };
  try {
    const { agent, workspace } = await whoami(client, { timeoutMs });
    return {
      identity: {
        agent: { id: agent?.id, handle: agent?.handle, name: agent?.name },
        workspace: { id: workspace?.id, slug: workspace?.slug, name: workspace?.name },
      },
      identity_error: null,
    };
  } catch (error) {
    if (!isUserError(error)) throw error;
    return { identity: null, identity_error: redact(error.message) };
  }
}

/** A project's entry is edited out, since a host that is started there may run what it holds. */
function removeCommand(
  { removeCommand, scope, name }: Server,
  { env }: World,
): string[] | undefined {
  if (!removeCommand || scope === "project" || name.startsWith("-")) return undefined;
  const program = findProgram(removeCommand[0]!, env, "/");
  return program ? [program, ...removeCommand.slice(1), name] : undefined;
}

export async function removeConflict(id: string, world: World) {
  const [, given, scope, rest = ""] = /^([\w-]+):(user|local|project):(.+)$/s.exec(id) ?? [];
  const harness = harnessNamed(given);
  // A name may hold an @ too.
  const directory = scope === "user"
    ? undefined
    : Array.from(rest.matchAll(/@/g), ({ index }) => rest.slice(index + 1)).find(isAbsolute);
  if (!harness || scope !== "user" && !directory) {
    throw usageError(
      `"${id}" is not an entry's id.`,
      "papaya-agent harness-conflicts lists them.",
      "invalid_id",
    );
  }
  const refuse = (code: string, problem: string, hint: string): UserError =>
    new UserError(`${id} ${problem}.`, { hint, code });
  const server = (await serversOf(harness, directory, world)).find((each) =>
    each.id === `${harness}:${scope}:${rest}`
  );
  if (!server) {
    throw refuse(
      "not_found",
      "does not exist",
      "papaya-agent harness-conflicts lists those that do.",
    );
  }
  const { file, name } = server;
  const byHand = `Remove it from ${file} by hand.`;
  if (server.owned) {
    throw refuse("owned_by_this_connection", "is this machine's own server", byHand);
  }

  const argv = removeCommand(server, world);
  const original = exactText(file);
  const keys = [...server.keys, name];
  const toml = !argv && file.endsWith(".toml") ? withoutTable(original, keys) : null;
  if (toml === undefined) throw refuse("unsupported_layout", "is not a section of its own", byHand);
  const backup = `${file}.papaya-backup-${new Date().toISOString().replace(/[-:]|\.\d+/g, "")}`;
  if (!exists(backup)) writeAtomic(backup, original);
  if (argv) await capture({ argv, cwd: directory ?? "/", env: world.env });
  else if (toml !== null) {
    writeAtomic(file, toml, { mode: (Deno.statSync(file).mode ?? 0o600) & 0o777 });
  } else {
    const json = new JsonFile(file);
    json.set(keys, undefined);
    json.save();
  }
  if (name in tableAt(server)) throw refuse("remove_failed", "is still there", byHand);
  return { id, harness, scope, file, name, method: argv ? "cli" : "edit", backup };
}
