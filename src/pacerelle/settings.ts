/**
 * What the command line and the environment ask for. A flag wins over its variable.
 *
 * @module
 */

import { checkedAddress } from "../lib/address.ts";
import { variable } from "../lib/env.ts";
import { usageError } from "../lib/errors.ts";
import { flagRows, type FlagValues, longName, parseFlags } from "../lib/flags.ts";
import { isLoopback } from "../lib/network.ts";
import { expandPath } from "../lib/platform.ts";
import { table } from "../lib/screen.ts";
import type { World } from "../lib/world.ts";

export const PROGRAM = "pacerelle-mcp";
const GATEWAY_HOST = "api.pacerelle.com";
const STORE_ROOT = "~/.pacerelle/mcp";
const SEE_HELP = `See ${PROGRAM} --help`;

const FLAGS = {
  agentId: { value: "ID", help: "The agent's id (PACERELLE_AGENT_ID)" },
  token: { value: "TOKEN", help: "Its token; other users can see a flag (PACERELLE_AGENT_TOKEN)" },
  baseUrl: { value: "URL", help: `The gateway (PACERELLE_BASE_URL, https://${GATEWAY_HOST})` },
  wsUrl: { value: "URL", help: "Its socket, if that is elsewhere (PACERELLE_WS_URL)" },
  storeRoot: { value: "DIR", help: `Where state is kept (PACERELLE_STORE_ROOT, ${STORE_ROOT})` },
  trust: { value: "[USER=]CODE", repeatable: true, help: "Accept a key from identity_changes" },
  distrust: { value: "[USER=]CODE", repeatable: true, help: "Reject one, and keep the known key" },
  newIdentity: { help: "Replace the identity that the gateway may have for this token" },
  noE2ee: { help: "Send and accept plaintext, for debugging a local gateway" },
  version: { help: "Print the version" },
  help: { short: "h", help: "Print this page" },
} as const;

const VARIABLES = {
  agentId: "PACERELLE_AGENT_ID",
  token: "PACERELLE_AGENT_TOKEN",
  baseUrl: "PACERELLE_BASE_URL",
  wsUrl: "PACERELLE_WS_URL",
  storeRoot: "PACERELLE_STORE_ROOT",
} as const;

type Given = FlagValues<typeof FLAGS>;

/** The user's verdict on a key. */
export interface KeyDecision {
  verdict: "trust" | "distrust";
  code: string;
  /** Needed only if the key has been used in more than one name. */
  user?: string;
}

export interface Settings {
  agentId: string;
  token: string;
  baseUrl: string;
  socketBase: string;
  /** Unless `NO_PROXY` exempts the socket. */
  socketProxy: string | undefined;
  storeRoot: string;
  encrypted: boolean;
  newIdentity: boolean;
  keyDecisions: KeyDecision[];
}

export function parseCommandLine(argv: readonly string[]): Given {
  const { values, operands } = parseFlags(FLAGS, argv, SEE_HELP);
  // A stray word is likely to be the token, so it is not repeated.
  if (operands.length) throw usageError(`${PROGRAM} takes only flags.`, SEE_HELP);
  return values;
}

export function settingsFrom(flags: Given, world: Pick<World, "env" | "cwd">): Settings {
  type Key = keyof typeof VARIABLES;
  const read = (key: Key): string | undefined =>
    flags[key]?.trim() || variable(world.env, VARIABLES[key]);
  const source = (key: Key): string => flags[key]?.trim() ? longName(key) : VARIABLES[key];
  const credential = (key: Key): string => {
    const value = read(key);
    if (value && /^[!-~]+$/.test(value)) return value;
    throw usageError(
      `${source(key)} ${value ? "holds a space or an unusual character" : "is not set"}.`,
      `Copy it from the agent's page in Pacerelle into that variable, or pass ${longName(key)}.`,
    );
  };
  const address = (key: Key, scheme: "http" | "ws", usual: string): string =>
    checkedAddress(source(key), read(key) ?? usual, scheme, GATEWAY_HOST);

  const baseUrl = address("baseUrl", "http", `https://${GATEWAY_HOST}`);
  const socketBase = address("wsUrl", "ws", baseUrl.replace(/^http/, "ws"));
  return {
    agentId: credential("agentId"),
    token: credential("token"),
    baseUrl,
    socketBase,
    socketProxy: isLoopback(new URL(socketBase)) ? undefined : proxyFrom(world.env),
    storeRoot: expandPath(read("storeRoot") ?? STORE_ROOT, world),
    encrypted: !flags.noE2ee,
    newIdentity: flags.newIdentity,
    keyDecisions: (["trust", "distrust"] as const)
      .flatMap((verdict) => flags[verdict].map((text) => keyDecision(verdict, text))),
  };
}

/** The proxy that the runtime picks for our requests, so that the socket goes the same way. */
function proxyFrom(env: World["env"]): string | undefined {
  const name = ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"].find((each) => env[each]);
  if (!name) return undefined;
  const url = URL.parse(env[name]!.includes("://") ? env[name]! : `http://${env[name]}`);
  if (url && ["http:", "https:"].includes(url.protocol)) return url.href;
  throw usageError(
    `${name} is not an HTTP proxy, so the gateway's socket cannot go through it.`,
    "Set HTTPS_PROXY to one, or unset it for this server.",
  );
}

/** A digest as a verification code is written. */
export function groupedDigits(hex: string): string {
  return hex.toUpperCase().match(/.{4}/g)!.join(" ");
}

function keyDecision(verdict: KeyDecision["verdict"], text: string): KeyDecision {
  const [, user, code = ""] = /^(?:(.+)=)?(.*)$/s.exec(text)!;
  const hex = code.replace(/\s/g, "");
  if (/^[0-9a-f]{64}$/i.test(hex)) return { verdict, user, code: groupedDigits(hex) };
  throw usageError(
    `--${verdict} needs a verification code: 16 groups of four hex digits.`,
    "Take it from identity_changes in get_status, once you have asked the sender about it.",
  );
}

export function helpPage(): string[] {
  return [
    "An MCP server, on stdio, that gives an assistant an encrypted Pacerelle inbox.",
    "",
    `Usage: ${PROGRAM} [flags]`,
    "",
    ...table(flagRows(FLAGS)).map((line) => `  ${line}`),
    "",
    "This program contains libsignal, which is under the GNU AGPL, version 3.",
  ];
}
