/**
 * The flags that say who a smaller server acts as.
 *
 * @module
 */

import { UserError } from "../../../lib/errors.ts";
import { flagsGiven, longName } from "../../../lib/flags.ts";

export const modeFlags = {
  agent: { value: "REF", help: "Act as this one agent" },
  multiAgent: { help: "Act as any agent set up here, named in each call" },
  user: { help: "Act as yourself, with the connected services' tools only" },
  workspace: { value: "ID", help: "With --user, which workspace, if you have several" },
  readOnly: { help: "Offer no tool that writes" },
} as const;

export function requireOneMode(flags: Record<string, unknown>, modes: readonly string[]): void {
  const given = flagsGiven(flags, modes);
  if (given.length !== 1) {
    throw new UserError(`${given.length ? "More than one" : "No"} mode was given.`, {
      hint: `Give exactly one of ${modes.map(longName).join(", ")}.`,
    });
  }
  if (flags.workspace !== undefined && !flags.user) {
    const hint = "Leave it out: an agent belongs to one workspace.";
    throw new UserError("--workspace works only with --user.", { hint });
  }
}

export function serverArgs(mode: readonly string[], readOnly: boolean): string[] {
  return ["mcp", ...mode, ...readOnly ? ["--read-only"] : []];
}
