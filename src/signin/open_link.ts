import type { Env } from "../lib/env.ts";
import { browserCommand, findProgram, HAS_PROCESS_GROUPS } from "../lib/platform.ts";

/** Opens a link in the browser, which outlives us. The link is also printed, so this may fail. */
export function openLink(url: string, env: Env): void {
  const [name = "", ...args] = browserCommand(url, env);
  const program = findProgram(name, env, ".");
  if (!program) return;
  try {
    const stdio = { stdin: "null", stdout: "null", stderr: "null" } as const;
    new Deno.Command(program, { args, ...stdio, detached: HAS_PROCESS_GROUPS }).spawn().unref();
  } catch {
    // A machine with no desktop has no opener.
  }
}
