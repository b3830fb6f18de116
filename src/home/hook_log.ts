/**
 * `hook.log`: where hooks and rule checks say what they could not do, since they never fail aloud.
 *
 * @module
 */

import { inHome } from "./home.ts";
import { timestamp } from "../lib/clock.ts";
import { makePrivateDirectory, readText, writeAtomic } from "../lib/files.ts";
import { redact } from "../lib/redact.ts";
import { oneLine } from "../lib/text.ts";

const LARGEST_BYTES = 256_000;
const KEPT_LINES = 200;

export function hookLogPath(home: string): string {
  return inHome(home, "hook.log");
}

export function logHook(home: string, event: string, message: string): void {
  const path = hookLogPath(home);
  const line = `${timestamp(Date.now())} [${event}] ${oneLine(redact(message), 500)}\n`;
  try {
    makePrivateDirectory(home);
    Deno.writeTextFileSync(path, line, { append: true, mode: 0o600 });
    if (Deno.statSync(path).size <= LARGEST_BYTES) return;
    writeAtomic(path, `${hookLogTail(home, KEPT_LINES).join("\n")}\n`, { durable: false });
  } catch {
    // A full or read-only disk must not break the session that we are serving.
  }
}

export function hookLogTail(home: string, lines: number): string[] {
  return (readText(hookLogPath(home)) ?? "").split(/\r?\n/).filter(Boolean).slice(-lines);
}
