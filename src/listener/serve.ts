/**
 * The listener in a real process: its lock, ledger, socket, signals and jobs.
 *
 * @module
 */

import { apiOf, type Connection } from "../agent/connection.ts";
import { advanceCursor } from "../home/cursor.ts";
import { EventJob } from "../jobs/event_job.ts";
import type { JobSetting } from "../jobs/execution.ts";
import { scratchFolder } from "../jobs/files.ts";
import { pruneJobLogs } from "../jobs/logs/log.ts";
import { whenAborted } from "../lib/clock.ts";
import { messageOf } from "../lib/errors.ts";
import { remove } from "../lib/files.ts";
import { groupsEnd } from "../lib/process_tree.ts";
import { counted } from "../lib/text.ts";
import type { AgentApi } from "../papaya/agent_api.ts";
import { isApiError } from "../papaya/api_error.ts";
import { Doorbell } from "../papaya/doorbell.ts";
import { socketBaseUrl } from "../papaya/endpoints.ts";
import type { PapayaEvent } from "../papaya/events.ts";
import { DispatchedSource } from "./sources/dispatched/source.ts";
import type { Ledger } from "./ledger/ledger.ts";
import { Listener } from "./scheduler.ts";
import type { Dependencies, SessionClaim } from "./dependencies.ts";
import { lockConnection, tokenRejected } from "./lock.ts";
import { runtimeOf, workerName } from "./config.ts";
import { resumeLedger, type Setup } from "./setup.ts";
import { shutdownOnSignals } from "./signals.ts";

/** The guardian of a killed listener needs about 4 s at the worst. */
const ABANDONED_JOB_WAIT_MS = 8000;
const JOBS_BETWEEN_PRUNES = 50;

/** Live sessions are above the listener, so whoever starts it hands this in. */
export type SessionProbe = (
  connection: Connection,
  event: PapayaEvent,
  now: number,
) => SessionClaim;

export async function serve(setup: Setup, sessionClaimOn: SessionProbe): Promise<void> {
  const { connection, flags, screen: { say }, world: { clock, env } } = setup;
  const socketBase = socketBaseUrl(env, connection.apiUrl);
  await using held = new AsyncDisposableStack();
  const { setting, ledger } = await lockConnection(setup, held);
  resumeLedger(ledger, setup);

  const { processId, declaration } = runtimeOf(flags, setting.worker);
  const api = apiOf(connection, processId);
  const listener: Listener = new Listener({
    ...dependenciesOf(setup, setting, ledger, api),
    sessionClaim: (event) => sessionClaimOn(connection, event, clock.now()),
    onWake: () => doorbell.reopen(),
  });
  const dispatched = new DispatchedSource(setup, { setting, ledger });
  const doorbell = new Doorbell({
    ...{ socketBase, clock },
    apiUrl: connection.apiUrl,
    credentials: connection.credentials,
    onOpen() {
      listener.ring();
      dispatched.ring();
    },
    onJob: (id) => dispatched.ring(id),
    onEvents: () => listener.ring(),
  });
  const shutdown = shutdownOnSignals(say, () => listener.runningJobs + dispatched.runningJobs);
  whenAborted(shutdown.draining, () => listener.drain());
  whenAborted(shutdown.stopping, () => listener.stop());

  const { directory, worker, worktrees } = setting;
  const program = "command" in worker ? worker.command[0] : workerName(worker);
  say("info", `listening as @${connection.agent.ref}, running ${program} in ${directory}`);
  if (worktrees?.folder) say("info", `each subject gets a git worktree in ${worktrees.folder}`);
  if (!flags.once) {
    doorbell.run(shutdown.stopping).then(
      (end) => end === "rejected" && listener.fail(tokenRejected(connection)),
      listener.fail,
    );
  }
  // A dispatched job names no sender, so --allow-from could not be applied to it.
  const dispatching = flags.allowFrom.length ? undefined : dispatched.run(shutdown, flags.once)
    .catch((error) => isApiError(error) && error.status !== 401 ? undefined : listener.fail(error));
  try {
    await Promise.all([
      setup.context.playbook(),
      api.declare(declaration, { timeoutMs: 5000, signal: shutdown.draining }).catch((error) => {
        if (isApiError(error, 401)) throw error;
        if (isApiError(error)) say("warning", `could not declare this listener: ${error.message}`);
      }),
    ]);
    await listener.run({ once: flags.once });
    await dispatching;
  } catch (error) {
    throw isApiError(error, 401) ? tokenRejected(connection) : error;
  } finally {
    shutdown.stop();
    await dispatching;
  }

  if (flags.handBackOnShutdown) {
    await api.handBack(undefined, { timeoutMs: 15_000 }).then(
      ({ holdsEnded }) => say("info", `handed back ${counted(holdsEnded, "work item")}`),
      (error) => say("warning", `could not hand work items back: ${messageOf(error)}`),
    );
  }
  if (flags.once) dispatched.requireNoneLeft();
  const left = ledger.queue.size();
  say("info", left ? `stopped; ${counted(left, "event")} will wait for the next start` : "stopped");
}

function dependenciesOf(
  setup: Setup,
  setting: JobSetting,
  ledger: Ledger,
  api: AgentApi,
): Dependencies {
  const { connection, limits, policy, screen, world } = setup;
  let jobs = 0;
  return {
    ...{ api, ledger, limits, policy },
    clock: world.clock,
    say: screen.say,
    worker: workerName(setting.worker),
    saveCursor: (cursor) => advanceCursor(connection.home, connection.id, cursor),
    startJob(job) {
      const started = new EventJob(job, setting);
      if (jobs++ % JOBS_BETWEEN_PRUNES === 0) {
        // A log that cannot be deleted now is tried again at the next round.
        started.result.then(() => pruneJobLogs(connection.home, ledger.history.runningJobIds()))
          .catch(() => {});
      }
      return started;
    },
    async abandonedJobEnds({ sessionId, pid }) {
      const ended = await groupsEnd([pid], ABANDONED_JOB_WAIT_MS);
      if (ended) remove(scratchFolder(setting.temporary, sessionId));
      return ended;
    },
  };
}
