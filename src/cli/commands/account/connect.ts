import { declarationFor } from "../../../agent/declaration.ts";
import { DEFAULT_HARNESS, harnessChoices } from "../../../hosts/registry.ts";
import { shortHostname } from "../../../agent/leases/ids.ts";
import { checkWorkingDirectory } from "../../../jobs/working_directory.ts";
import { usageError, UserError } from "../../../lib/errors.ts";
import { type FlagValues, refuseTogether } from "../../../lib/flags.ts";
import type { World } from "../../../lib/world.ts";
import { AgentApi } from "../../../papaya/agent_api.ts";
import { isApiError } from "../../../papaya/api_error.ts";
import {
  connectAsApprovedAgent,
  connectAsChosenAgent,
  type Connected,
  type ConnectOptions,
  httpWith,
  verified,
} from "../../../signin/connect.ts";
import { signIn } from "../../../signin/sign_in.ts";
import type { SignInContext } from "../../../signin/sign_in_context.ts";
import { connectWithAccessToken } from "../../../signin/token.ts";
import { defineCommand } from "../../command.ts";
import { readToken } from "../../prompts/prompter.ts";
import { beginSignIn, connectedLine, reportConnected } from "./outcome.ts";
import { setUpHost } from "./set_up_host.ts";

const connectFlags = {
  harness: { ...harnessChoices, help: "The coding agent to connect (claude)" },
  workspace: { value: "NAME", help: "The workspace's id, slug or name" },
  agent: { value: "NAME", help: "The agent's id, handle or name" },
  name: { value: "NAME", help: "What Papaya calls this connection" },
  device: { help: "Sign in with a short code, as over SSH" },
  password: { help: "Use the saved session, or else an email and password" },
  noBrowser: { help: "Print the sign-in link without opening it" },
  install: { help: "Set up Codex or Cursor too; Claude Code is set up anyway" },
  noInstall: { help: "Leave the coding agent's configuration alone" },
  print: { help: "Print only the MCP configuration, and install nothing" },
  viaProxy: { help: "Use the smaller server of mcp --agent instead of the pass-through" },
  readOnly: { help: "With --via-proxy, offer no tool that writes" },
  accessTokenStdin: { help: "For programs: use a person's access token from standard input" },
  workingDirectory: { value: "DIR", help: "With an access token, the only folder for jobs" },
  json: { help: "With an access token, report the outcome as one line of JSON" },
} as const;

type ConnectFlags = FlagValues<typeof connectFlags>;

export const connect = defineCommand({
  name: "connect",
  summary: "Sign in, pick an agent, and set up Claude Code, Codex or Cursor",
  details:
    "Each coding agent has its own connection: connecting one again replaces only its token.",
  examples: ["connect", "connect --harness codex --install", "connect --device"],
  flags: connectFlags,
  failsAsJson: true,

  async run(flags, world) {
    const { harness = DEFAULT_HARNESS, workspace, agent, name } = flags;
    const options = { harness, workspace, agent, name: name?.trim() };
    if (flags.accessTokenStdin || flags.json || flags.workingDirectory !== undefined) {
      return reportConnected(await borrowing(flags, options, world), flags.json, world);
    }
    refuseTogether(flags, "device", ["password"]);
    refuseTogether(flags, "install", ["print", "noInstall"]);
    if (flags.readOnly && !flags.viaProxy) {
      throw new UserError("--read-only works only with --via-proxy.", { hint: "Add --via-proxy." });
    }

    const context = await beginSignIn(world, flags.print);
    const connected = await verified(await signingIn(flags, options, context), world.signal);
    context.say(connectedLine(connected));
    await declare(connected, options, world);
    await setUpHost(connected, flags, harness, context);
  },
});

async function signingIn(
  flags: ConnectFlags,
  options: ConnectOptions,
  context: SignInContext,
): Promise<Connected> {
  const way = flags.device ? "device" : flags.password ? "password" : "browser";
  const approval = { clientName: options.name || shortHostname(), openBrowser: !flags.noBrowser };
  const signedIn = await signIn(context, way, approval);
  if ("api" in signedIn) return await connectAsChosenAgent(context, signedIn, options);
  if (options.workspace ?? options.agent) {
    context.say(
      "With a device code, the choice made in Papaya counts, not --workspace or --agent.",
    );
  }
  return await connectAsApprovedAgent(context, signedIn, options);
}

async function borrowing(
  flags: ConnectFlags,
  options: ConnectOptions,
  world: World,
): Promise<Connected> {
  if (!flags.accessTokenStdin) {
    const message = "--json and --working-directory are only for connecting with an access token.";
    throw usageError(message, "Add --access-token-stdin, or leave them out.");
  }
  const others = ["password", "device", "print", "install", "viaProxy", "readOnly"] as const;
  refuseTogether(flags, "accessTokenStdin", others);
  const root = flags.workingDirectory === undefined
    ? undefined
    : checkWorkingDirectory(flags.workingDirectory, world.env);
  const settings = root ? { working_directory: root, allowed_working_directories: [root] } : {};
  const context = await beginSignIn(world, true);
  const token = await readToken(context.prompter, "Access token");
  return await connectWithAccessToken(context, token, { ...options, settings });
}

async function declare(
  connected: Connected,
  { harness }: ConnectOptions,
  world: World,
): Promise<void> {
  const api = new AgentApi(httpWith(connected), connected.workspace.id);
  try {
    await api.declare(declarationFor(harness), { signal: world.signal });
  } catch (error) {
    if (!isApiError(error)) throw error;
    world.stderr.line(`Papaya was not told what kind of connection this is: ${error.message}`);
  }
}
