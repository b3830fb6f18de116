/**
 * `connect-token`: the token of the latest `connect`, which older plugins read by itself.
 *
 * @module
 */

import { inHome } from "./home.ts";
import { readText, writeAtomic } from "../lib/files.ts";

export function connectTokenPath(home: string): string {
  return inHome(home, "connect-token");
}

export function readConnectToken(home: string): string | undefined {
  const path = connectTokenPath(home);
  const token = readText(path)?.split("\n").map((line) => line.trim()).find(Boolean);
  if (token && ((Deno.statSync(path).mode ?? 0) & 0o077)) Deno.chmodSync(path, 0o600);
  return token;
}

export function writeConnectToken(home: string, token: string): void {
  writeAtomic(connectTokenPath(home), `${token}\n`);
}
