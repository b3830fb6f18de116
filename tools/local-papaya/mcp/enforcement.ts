/**
 * The server's own rule check, for connections that declared `interception: "enforcing"`. It shares
 * no code with the client's, so that one cannot hide a fault in the other.
 *
 * @module
 */

import { matchesGlob } from "pathe";
import type { Connection } from "../state/directory.ts";

export function enforceRules(connection: Connection, tool: string, args: unknown): void {
  if (connection.declarations.at(-1)?.capabilities?.interception !== "enforcing") return;
  const broken = connection.agent.context.rules.find(({ enforce }) => {
    if (enforce?.deny_tool) return matchesGlob(tool, enforce.deny_tool);
    const { tool: glob, substring } = enforce?.require_substring ?? {};
    return glob && substring && matchesGlob(tool, glob) &&
      !JSON.stringify(args).includes(substring);
  });
  if (broken) throw new Error(`Blocked by agent rule [${broken.id}]: ${broken.text}`);
}
