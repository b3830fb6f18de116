import { join } from "pathe";
import type { Env } from "../../src/lib/env.ts";
import { binaryName } from "../../src/lib/platform.ts";
import { type Program, ROOT } from "../build.ts";

/** What we release for, and Deno's name for each. */
export const SYSTEMS: Readonly<Record<string, string>> = {
  "linux-x64": "x86_64-unknown-linux-gnu",
  "linux-arm64": "aarch64-unknown-linux-gnu",
  "darwin-x64": "x86_64-apple-darwin",
  "darwin-arm64": "aarch64-apple-darwin",
  "win32-x64": "x86_64-pc-windows-msvc",
};

export const RELEASE: string = join(ROOT, "release");

/** Where `compile` leaves a binary, and `package` looks for it. */
export function binaryPath(folder: string, program: Program, system: string): string {
  return join(folder, system, binaryName(program, system));
}

/** Whether this machine is discarded after the run, so that a test may change its services. */
export function isThrowawayRunner(env: Env): boolean {
  return env.GITHUB_ACTIONS === "true" && env.RUNNER_ENVIRONMENT === "github-hosted";
}
