/**
 * The outside programs that tests and benchmarks run, at pinned versions. Each function returns a
 * full path, and installs the program if this is its first use.
 *
 * @module
 */

import { globSync } from "node:fs";
import { join } from "pathe";
import { exists } from "../../src/lib/files.ts";
import { isWindows } from "../../src/lib/platform.ts";
import {
  condaPackage,
  debianPackage,
  npmArchive,
  npmPackage,
  pypiPackage,
  systemProgram,
} from "./install.ts";

export { condaPackage, npmPackage, once, pypiPackage, systemProgram } from "./install.ts";

/** What the hosts' sandboxes need. macOS has its own built in. */
async function sandboxPrograms(): Promise<void> {
  if (Deno.build.os !== "linux") return;
  await systemProgram("bwrap", "bubblewrap");
  await systemProgram("socat");
}

/** npm installs only this platform's package, whose binary runs without Node. */
async function hostBinary(name: string, version: string, inside: string): Promise<string> {
  await sandboxPrograms();
  const modules = await npmPackage(name, version);
  const [binary] = globSync(`${name}-*/${inside}`, { cwd: modules });
  if (!binary) throw new Error(`${name} ${version} has no binary for this platform.`);
  return join(modules, binary);
}

const CLAUDE_CODE_VERSION = "2.1.358";

export async function claudeCode(): Promise<string> {
  if (isWindows) return join(await windowsClaudeCode(), "claude.exe");
  return await hostBinary("@anthropic-ai/claude-code", CLAUDE_CODE_VERSION, "claude");
}

/** The folder that holds `claude.exe`. */
export function windowsClaudeCode(): Promise<string> {
  return npmArchive("@anthropic-ai/claude-code-win32-x64", CLAUDE_CODE_VERSION);
}

export function codex(): Promise<string> {
  return hostBinary("@openai/codex", "0.177.4", "vendor/*/bin/codex");
}

export async function gh(): Promise<string> {
  return join(await condaPackage("gh", "2.102.0"), "gh");
}

export async function powerShell(): Promise<string> {
  return join(await condaPackage("powershell", "7.6.6"), "pwsh");
}

/** The words that start Deno for Linux on arm64, under qemu. */
export async function arm64Deno(): Promise<string[]> {
  const libraries = "/usr/aarch64-linux-gnu";
  // It brings libc and libgcc with it.
  await debianPackage("libstdc++6-arm64-cross", () => exists(`${libraries}/lib/libstdc++.so.6`));
  const deno = join(await npmArchive("@deno/linux-arm64-glibc", Deno.version.deno), "deno");
  return [await systemProgram("qemu-aarch64", "qemu-user"), "-L", libraries, deno];
}

export async function sshd(): Promise<string> {
  return join(await condaPackage("openssh", "10.5p1"), "sshd");
}

/** The published Python client's `papaya-agent`. */
export async function pythonClient(version: "0.9.0" | "0.22.1"): Promise<string> {
  const bin = await pypiPackage("papaya-agent-client", version, { label: "python" });
  return join(bin, "papaya-agent");
}

/** Needs `node` on `PATH`. */
export async function mcpRemote(): Promise<string> {
  return join(await npmPackage("mcp-remote", "0.18.3"), ".bin", "mcp-remote");
}

/** Needs `node` on `PATH`. */
export async function mcpConformance(): Promise<string> {
  const modules = await npmPackage("@modelcontextprotocol/conformance", "0.1.16");
  return join(modules, ".bin", "conformance");
}
