/**
 * Cursor also loads what is set up for Claude Code. There our plugin would be a second server and a
 * second set of hooks, acting as Claude Code's connection, so it does nothing.
 *
 * Variables cannot tell: Claude Code in Cursor's terminal has Cursor's too.
 *
 * @module
 */

import { valueAt } from "../../lib/json.ts";

/** For a hook, by its `payload`, or for a server, by the `clientInfo` that it was sent. */
export function isImportedByCursor(
  { harness, payload, clientInfo }: { harness?: string; payload?: unknown; clientInfo?: unknown },
): boolean {
  if (harness !== "claude") return false;
  return valueAt(payload, "cursor_version") !== undefined ||
    /^cursor\b/i.test(String(valueAt(clientInfo, "name")));
}
