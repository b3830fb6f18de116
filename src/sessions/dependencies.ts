import { apiOf, type Connection } from "../agent/connection.ts";
import { ContextSource } from "../agent/context.ts";
import { configPath } from "../home/config.ts";
import { logHook } from "../home/hook_log.ts";
import type { Clock } from "../lib/clock.ts";
import type { Env } from "../lib/env.ts";
import { messageWithHint } from "../lib/errors.ts";
import { exists } from "../lib/files.ts";

/** What a session works with, in whichever process. */
export interface SessionDependencies {
  readonly connection: Connection;
  readonly context: ContextSource;
  readonly clock: Clock;
  readonly env: Env;
  readonly apiOf: typeof apiOf;
  /** A session never fails aloud. */
  log(error: unknown): undefined;
}

/** `label` marks what goes to the hook log. */
export function sessionDependencies(
  { env, clock }: { env: Env; clock: Clock },
  connection: Connection,
  label: string,
  context: ContextSource = new ContextSource(connection, clock),
): SessionDependencies {
  // A line in the log must not bring a deleted home back.
  const log = (error: unknown): undefined =>
    void (exists(configPath(connection.home)) &&
      logHook(connection.home, label, messageWithHint(error)));
  return { connection, context, clock, env, apiOf, log };
}
