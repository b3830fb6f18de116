/**
 * How a finished connection is reported, to a person or to a program.
 *
 * @module
 */

import { readConfig, setAsideDamagedConfig } from "../../../home/config.ts";
import { homeOf } from "../../../home/home.ts";
import { oneLine } from "../../../lib/text.ts";
import type { World } from "../../../lib/world.ts";
import { PRODUCTION_URL } from "../../../papaya/endpoints.ts";
import type { Connected, ConnectedPerson } from "../../../signin/connect.ts";
import { type SignInContext, signInContext } from "../../../signin/sign_in_context.ts";
import { prompterFor } from "../../prompts/prompter.ts";

/** Gets ready to sign in. With `quietStdout`, everything for the person goes to stderr. */
export async function beginSignIn(
  world: World,
  quietStdout: boolean,
  quiet = false,
): Promise<SignInContext> {
  const aside = await setAsideDamagedConfig(homeOf(world));
  if (aside) world.stderr.line(`config.json was damaged, and is now kept as ${aside}`);
  const output = quietStdout ? world.stderr : world.stdout;
  const context = signInContext(world, prompterFor(world), output, quiet);
  // Not as a URL: programs take the first one for the sign-in link.
  if (context.apiUrl !== PRODUCTION_URL) context.say(`Server: ${new URL(context.apiUrl).host}`);
  return context;
}

/** Papaya's runtime reads this line. */
export function connectedLine(connected: Connected | ConnectedPerson, withHandle = true): string {
  const { workspace } = connected;
  const [name, detail] = "agent" in connected
    ? [
      connected.agent.name ?? connected.ref,
      connected.agent.handle && `@${connected.agent.handle}`,
    ]
    : ["yourself", connected.email];
  return oneLine(
    `Connected as ${name}${withHandle && detail ? ` (${detail})` : ""} in ${
      workspace.name ?? workspace.id
    }.`,
  );
}

/** Reports a connect that used a token, in one line. */
export function reportConnected(connected: Connected, json: boolean, world: World): void {
  if (!json) return world.stdout.line(connectedLine(connected));
  const { agent, workspace, ref, id, name, apiUrl } = connected;
  const home = homeOf(world);
  world.stdout.line(JSON.stringify({
    ok: true,
    agent: { id: agent.id, handle: agent.handle ?? null, name: agent.name ?? null, ref },
    workspace: { id: workspace.id, slug: workspace.slug ?? null, name: workspace.name ?? null },
    connection: { id, name },
    api_url: apiUrl,
    home,
    working_directory: readConfig(home).agents?.[agent.id]?.working_directory ?? null,
  }));
}
