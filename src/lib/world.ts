import { type Clock, systemClock } from "./clock.ts";
import type { Env } from "./env.ts";
import { type Output, outputTo } from "./output.ts";
import { normalize } from "./paths.ts";

/** What a command may use of its process. */
export interface World {
  readonly env: Env;
  readonly cwd: string;
  readonly stdout: Output;
  readonly stderr: Output;
  readonly clock: Clock;
  /** Aborts when the person interrupts the command. */
  readonly signal: AbortSignal;
  /** Is told of each request, where the person asked for that. */
  readonly logRequest?: (line: string) => void;
}

export function processWorld(signal: AbortSignal): World {
  const env = Deno.env.toObject();
  // Windows ignores case in names, and usually spells this one `Path`.
  const pathName = Object.keys(env).find((name) => name.toUpperCase() === "PATH");
  if (pathName && env.PATH === undefined) {
    env.PATH = env[pathName]!;
    delete env[pathName];
  }
  return {
    env,
    cwd: currentDirectory(),
    stdout: outputTo(Deno.stdout),
    stderr: outputTo(Deno.stderr),
    clock: systemClock,
    signal,
  };
}

/** A hook may run in a folder that the session has just deleted. */
function currentDirectory(): string {
  try {
    return normalize(Deno.cwd());
  } catch {
    return "/";
  }
}
