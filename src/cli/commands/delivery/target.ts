import { actingAs } from "../../../agent/acting.ts";
import type { Connection } from "../../../agent/connection.ts";
import { usageError, UserError } from "../../../lib/errors.ts";
import { printable } from "../../../lib/text.ts";
import type { World } from "../../../lib/world.ts";

export const deliveryFlags = {
  agent: { value: "REF", help: "Whose events (the agent that a session here would be)" },
  json: { help: "Print JSON" },
} as const;

export function connectionFor(agent: string | undefined, world: World): Connection {
  const { connection, explanation } = actingAs(world, { agent });
  if (explanation) world.stderr.line(printable(explanation));
  return connection;
}

export function httpsUrl(given: string | undefined): string {
  if (given === undefined) throw usageError("The URL is missing.", "Give it after the command.");
  if (/^https:\/\/\S+$/i.test(given) && URL.canParse(given)) return given;
  throw new UserError("That is not an https URL.", { hint: "Papaya delivers only to https." });
}
