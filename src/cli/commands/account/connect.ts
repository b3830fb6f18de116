import { declarationFor } from "../../../agent/declaration.ts";
import { DEFAULT_HARNESS, harnessChoices } from "../../../hosts/registry.ts";
import { shortHostname } from "../../../agent/leases/ids.ts";
import { configPath } from "../../../home/config.ts";
import { newerProgram, refreshPluginWith } from "../../../install/plugin_refresh.ts";
import { checkWorkingDirectory } from "../../../jobs/working_directory.ts";
import { isUserError, messageWithHint, usageError, UserError } from "../../../lib/errors.ts";
import { flagsGiven, type FlagValues, longName, refuseTogether } from "../../../lib/flags.ts";
import { oneLine } from "../../../lib/text.ts";
import type { World } from "../../../lib/world.ts";
import { AgentApi, type Declaration } from "../../../papaya/agent_api.ts";
import { isApiError } from "../../../papaya/api_error.ts";
import {
  connectAsApprovedAgent,
  connectAsChosen,
  type Connected,
  type ConnectedPerson,
  type ConnectOptions,
  httpWith,
  verified,
} from "../../../signin/connect.ts";
import { signIn, type Way } from "../../../signin/sign_in.ts";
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
  createEngineer: { help: "Connect as your engineering agent, created if you have none" },
  me: { help: "Connect as yourself: the tools act as you, and no work arrives" },
  name: { value: "NAME", help: "What Papaya calls this connection" },
  device: { help: "Sign in with a short code, as over SSH" },
  password: { help: "Use the saved session, or else an email and password" },
  noBrowser: { help: "Print the sign-in link without opening it" },
  install: { help: "Set up any coding agent; Claude Code is set up anyway" },
  noInstall: { help: "Leave the coding agent's configuration alone" },
  print: { help: "Print only the MCP configuration, and install nothing" },
  viaProxy: { help: "Use the smaller server of mcp --agent instead of the pass-through" },
  readOnly: { help: "With --via-proxy, offer no tool that writes" },
  quiet: { help: "Print only the sign-in link or code, menus and the last line" },
  verbose: { help: "Print details, and each request" },
  accessTokenStdin: { help: "For programs: use a person's access token from standard input" },
  workingDirectory: { value: "DIR", help: "With an access token, the only folder for jobs" },
  json: { help: "With an access token, report the outcome as one line of JSON" },
} as const;

type ConnectFlags = FlagValues<typeof connectFlags>;

export const connect = defineCommand({
  name: "connect",
  summary: "Sign in, pick an agent, and set up a coding agent",
  details:
    "Each coding agent has its own connection: connecting one again replaces only its token.",
  examples: ["connect", "connect --harness codex --install", "connect --device"],
  flags: connectFlags,
  failsAsJson: true,

  async run(flags, plain) {
    const world = flags.verbose ? { ...plain, logRequest: plain.stderr.line } : plain;
    const { harness = DEFAULT_HARNESS, workspace, agent, name, viaProxy } = flags;
    const as = flags.me ? "person" : flags.createEngineer ? "engineer" : undefined;
    const options = {
      harness,
      workspace,
      agent,
      name: name?.trim(),
      as,
      offersPerson: !viaProxy,
    } as const;
    const [clash] = flags.me
      ? flagsGiven(flags, ["agent", "createEngineer", "viaProxy", "device"])
      : [];
    if (clash) {
      throw new UserError(`--me and ${longName(clash)} do not go together.`, {
        hint: "Choose one.",
      });
    }
    refuseTogether(flags, "createEngineer", ["agent"]);
    if (flags.accessTokenStdin || flags.json || flags.workingDirectory !== undefined) {
      return reportConnected(await withAccessToken(flags, options, world), flags.json, world);
    }
    refuseTogether(flags, "device", ["password"]);
    refuseTogether(flags, "install", ["print", "noInstall"]);
    if (flags.readOnly && !viaProxy) {
      throw new UserError("--read-only works only with --via-proxy.", { hint: "Add --via-proxy." });
    }

    try {
      await connectHost(flags, options, await beginSignIn(world, flags.print, flags.quiet));
    } catch (error) {
      if (!flags.quiet || !isUserError(error)) throw error;
      // A program shows the last line as the reason.
      throw new UserError(oneLine(messageWithHint(error)), { ...error, hint: "" });
    }
  },
});

async function connectHost(
  flags: ConnectFlags,
  options: ConnectOptions,
  context: SignInContext,
): Promise<void> {
  const { world, say, show, home } = context;
  const chosen = await signingIn(flags, options, context);
  const connected = "agent" in chosen ? await verified(chosen, world) : chosen;
  say(connectedLine(connected));
  if ("agent" in connected) {
    const declaration = await declare(connected, options, world);
    if (flags.verbose) {
      say(`Connection: ${connected.name} (${connected.id})`);
      if (declaration) say(`Declared: ${JSON.stringify(declaration)}`);
      say(`Token: in ${configPath(home)}, which only you can read`);
    }
  }
  await setUpHost(connected, flags, options.harness, context).finally(() => {
    const newer = !flags.print && newerProgram(world);
    return newer && refreshPluginWith(newer, world, { quiet: true });
  });
  const { stoppedServiceNotices } = await import("../../../service/service.entry.ts");
  if ("agent" in connected) (await stoppedServiceNotices(world)).forEach(say);
  if (flags.quiet) show(connectedLine(connected));
}

async function signingIn(
  flags: ConnectFlags,
  options: ConnectOptions,
  context: SignInContext,
): Promise<Connected | ConnectedPerson> {
  // A device code gives only an agent's token.
  const all: Way[] = flags.me ? ["browser", "password"] : ["browser", "device", "password"];
  const ways = all.slice(flags.password ? -1 : flags.device ? 1 : 0);
  const approval = { clientName: options.name || shortHostname(), openBrowser: !flags.noBrowser };
  const signedIn = await signIn(context, ways, approval);
  if ("api" in signedIn) return await connectAsChosen(context, signedIn, options);
  if (options.workspace ?? options.agent ?? options.as) {
    context.say("With a device code, the workspace and agent are those chosen in Papaya.");
  }
  return await connectAsApprovedAgent(context, signedIn, options);
}

async function withAccessToken(
  flags: ConnectFlags,
  options: ConnectOptions,
  world: World,
): Promise<Connected> {
  if (!flags.accessTokenStdin) {
    const message = "--json and --working-directory are only for connecting with an access token.";
    throw usageError(message, "Add --access-token-stdin, or leave them out.");
  }
  const others = ["me", "password", "device", "print", "install", "viaProxy", "readOnly"] as const;
  refuseTogether(flags, "accessTokenStdin", others);
  const root = flags.workingDirectory === undefined
    ? undefined
    : checkWorkingDirectory(flags.workingDirectory, world.env);
  const settings = root ? { working_directory: root, allowed_working_directories: [root] } : {};
  const context = await beginSignIn(world, true, flags.quiet);
  const token = await readToken(context.prompter, "Access token");
  return await connectWithAccessToken(context, token, { ...options, settings });
}

async function declare(
  connected: Connected,
  { harness }: ConnectOptions,
  world: World,
): Promise<Declaration | void> {
  const api = new AgentApi(httpWith(connected, world.logRequest), connected.workspace.id);
  try {
    await api.declare(declarationFor(harness), { signal: world.signal });
    return declarationFor(harness);
  } catch (error) {
    if (!isApiError(error)) throw error;
    world.stderr.line(`Papaya was not told what kind of connection this is: ${error.message}`);
  }
}
