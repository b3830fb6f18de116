import { usageError } from "../../../lib/errors.ts";
import { refuseTogether } from "../../../lib/flags.ts";
import { signInWithPassword } from "../../../signin/sign_in.ts";
import { connectWithConnectionToken } from "../../../signin/token.ts";
import { defineCommand } from "../../command.ts";
import { readToken } from "../../prompts/prompter.ts";
import { addAgentFlags, addAgents } from "./add_agents.ts";
import { anySettingIn, settingsFromFlags } from "./job_settings.ts";
import { beginSignIn, reportConnected } from "./outcome.ts";

const PASSWORD_ONLY = [
  "email",
  "agent",
  "name",
  "command",
  "workingDirectory",
  "allowDirectory",
  "timeout",
] as const;

export const login = defineCommand({
  name: "login",
  summary: "Sign in with a password, and set up several agents",
  details: "From a script, give --email and --agent, and send the password on standard input.",
  examples: [
    "login",
    "login --email me@example.com --agent scout < password.txt",
    "login --token-stdin --json < token.txt",
  ],
  flags: {
    email: { value: "ADDRESS", help: "Your Papaya account" },
    ...addAgentFlags,
    tokenStdin: { help: "Instead, read a connection token made in the app from standard input" },
    token: { value: "TOKEN", help: "The same, but other users of this machine can see it" },
    json: { help: "With a token, report the outcome as one line of JSON" },
  },
  failsAsJson: true,

  async run(flags, world) {
    if (!flags.tokenStdin && flags.token === undefined) {
      if (flags.json) throw usageError("--json is only for a token.", "Add --token-stdin.");
      // A mistake in the flags should not cost a password.
      if (anySettingIn(flags)) settingsFromFlags({}, flags, world);
      const context = await beginSignIn(world, false);
      return await addAgents(context, await signInWithPassword(context, flags.email), flags);
    }
    refuseTogether(flags, "tokenStdin", ["token", ...PASSWORD_ONLY]);
    refuseTogether(flags, "token", PASSWORD_ONLY);
    if (flags.token !== undefined) {
      world.stderr.line("--token shows in the process list and history; prefer --token-stdin.");
    }
    const context = await beginSignIn(world, true);
    const token = flags.token?.trim() ?? await readToken(context.prompter, "Connection token");
    const connected = await connectWithConnectionToken(context, token, flags.workspace);
    reportConnected(connected, flags.json, world);
  },
});
