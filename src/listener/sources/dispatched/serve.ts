/**
 * `listen` on a machine that has agents but no `connect`: dispatched jobs only, with one socket
 * for each agent.
 *
 * @module
 */

import { readAgents } from "../../../agent/connection.ts";
import { homeOf } from "../../../home/home.ts";
import { usageError } from "../../../lib/errors.ts";
import { flagsGiven } from "../../../lib/flags.ts";
import type { World } from "../../../lib/world.ts";
import { isApiError } from "../../../papaya/api_error.ts";
import { Doorbell } from "../../../papaya/doorbell.ts";
import { socketBaseUrl } from "../../../papaya/endpoints.ts";
import type { ListenFlags } from "../../flags.ts";
import { lockConnection, tokenRejected } from "../../lock.ts";
import type { Setup } from "../../setup.ts";
import { type Shutdown, shutdownOnSignals } from "../../signals.ts";
import { DispatchedSource } from "./source.ts";

/** The agents to serve in this way. Empty if there is a connection whose events to follow. */
export function agentsWithoutEvents(flags: ListenFlags, world: World): string[] {
  const { config, agents } = readAgents(homeOf(world));
  const aboutEvents = flagsGiven(flags, ["agent", "replay"]).length > 0;
  if (aboutEvents || agents.some(({ id }) => id === config.connect?.agent_id)) return [];
  const ids = agents.filter(({ entry }) => entry.client_token).map(({ id }) => id);
  if (!ids.length || !flags.allowFrom.length) return ids;
  throw usageError(
    "--allow-from cannot be applied to dispatched jobs, which name no sender.",
    "Run papaya-agent connect to work on events instead.",
  );
}

/** An agent whose token is rejected drops out. The listener fails only when none is left. */
export async function serveDispatchedJobs(setups: readonly Setup[]): Promise<void> {
  const { flags, screen } = setups[0]!;
  await using held = new AsyncDisposableStack();
  const posts = await Promise.all(setups.map(async (setup) => {
    return {
      setup,
      dispatched: new DispatchedSource(
        setup,
        await lockConnection(setup, held, "dispatched jobs only, "),
      ),
    };
  }));
  const runningJobs = (): number =>
    posts.reduce((sum, { dispatched }) => sum + dispatched.runningJobs, 0);
  const shutdown = shutdownOnSignals(screen.say, runningJobs);
  const refs = posts.map(({ setup }) => `@${setup.connection.agent.ref}`).join(", ");
  screen.say("info", `listening for dispatched jobs as ${refs}`);

  let serving = posts.length;
  let fault: unknown;
  await Promise.all(
    posts.map(({ setup, dispatched }) =>
      serveAgent(setup, dispatched, shutdown).catch((error) => {
        if (!isApiError(error, 401)) {
          fault ??= error;
          return shutdown.stop();
        }
        const rejected = tokenRejected(setup.connection, "Run papaya-agent agents add");
        if (--serving === 0) fault ??= rejected;
        else screen.say("warning", `${rejected.message} ${rejected.hint}`);
      })
    ),
  );
  if (fault) throw fault;
  if (flags.once) { for (const { dispatched } of posts) dispatched.requireNoneLeft(); }
  screen.say("info", "stopped");
}

async function serveAgent(
  setup: Setup,
  dispatched: DispatchedSource,
  shutdown: Shutdown,
): Promise<void> {
  const { connection: { apiUrl, credentials }, world: { env, clock }, flags } = setup;
  const over = new AbortController();
  const doorbell = new Doorbell({
    ...{ apiUrl, credentials, clock },
    socketBase: socketBaseUrl(env, apiUrl),
    onOpen: () => dispatched.ring(),
    onJob: (id) => dispatched.ring(id),
  });
  // If the socket rejects the token, the source's next request finds that out too.
  if (!flags.once) doorbell.run(over.signal).then(() => dispatched.ring(), () => {});
  try {
    await dispatched.run(shutdown, flags.once);
  } finally {
    over.abort();
  }
}
