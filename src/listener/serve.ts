/**
 * The listener in a real process: for each agent its lock, ledger, socket and sources.
 *
 * @module
 */

import { apiOf } from "../agent/connection.ts";
import { advanceCursor } from "../home/cursor.ts";
import { Changes } from "../inbox/changes.ts";
import { scratchFolder } from "../jobs/files.ts";
import { pruneJobLogs } from "../jobs/logs/log.ts";
import { whenAborted } from "../lib/clock.ts";
import { remove } from "../lib/files.ts";
import { releaseFreedMemory } from "../lib/memory.ts";
import { basename } from "../lib/paths.ts";
import { groupsEnd } from "../lib/process_tree.ts";
import { isApiError } from "../papaya/api_error.ts";
import { Doorbell } from "../papaya/doorbell.ts";
import { socketBaseUrl } from "../papaya/endpoints.ts";
import { isOwnEvent } from "../papaya/events.ts";
import { JobsApi } from "../papaya/jobs_api.ts";
import { ReportsApi } from "../papaya/reports_api.ts";
import { sessionClaimOn } from "../sessions/routing/routing.ts";
import { runtimeOf } from "./config.ts";
import { serveControl } from "./control/control.ts";
import type { Deliverer } from "./delivery/deliverer.ts";
import { controlPath, ledgerPath } from "./ledger/ledger.ts";
import { lockConnection, type Locked, tokenRejected } from "./lock.ts";
import type { Emit } from "./report/events.ts";
import { Reporter } from "./report/reporter.ts";
import { Scheduler } from "./scheduler.ts";
import { dependenciesOf, resumeLedger, type Setup } from "./setup.ts";
import { type Shutdown, shutdownOnSignals } from "./signals.ts";
import { DispatchedSource } from "./sources/dispatched/source.ts";
import { EventSource } from "./sources/events/source.ts";

/** The guardian of a killed listener needs about 4 s at the worst. */
const ABANDONED_JOB_WAIT_MS = 8000;
const IDLE_MS = 15_000;
const JOBS_BETWEEN_PRUNES = 50;
/** Papaya routes work to a listener that has pulled this lately. */
const ON_CALL_MS = 90_000;
/** The id under which sessions pull. */
const OFF_CALL_PROCESS = "papaya-hub";

/**
 * Serves one agent's events and dispatched jobs, or without `followsEvents` the dispatched jobs of
 * several. An agent whose token is rejected drops out, and the listener fails when none is left.
 */
export async function serve(setups: readonly Setup[], followsEvents: boolean): Promise<void> {
  const { emit, supervision } = setups[0]!;
  await using held = new AsyncDisposableStack();
  const role = followsEvents ? "" : "dispatched jobs only, ";
  const locked = await Promise.all(setups.map((setup) => lockConnection(setup, held, role)));
  const agents = await Array.fromAsync(
    setups,
    (setup, at) => agentListener(setup, locked[at]!, followsEvents),
  );
  const runningJobs = (): number => agents.reduce((sum, each) => sum + each.runningJobs(), 0);
  const shutdown = shutdownOnSignals(emit, runningJobs);
  if (supervision) whenAborted(supervision.stopping, shutdown.stop);
  if (!followsEvents) {
    emit({
      type: "listening_for_jobs",
      agents: setups.map(({ connection }) => connection.agent.ref),
    });
  }

  let serving = agents.length;
  const faults: unknown[] = [];
  await Promise.all(agents.map((agent, at) =>
    agent.run(shutdown).catch((error) => {
      if (!isApiError(error, 401)) {
        faults.push(error);
        return shutdown.stop();
      }
      const rejected = tokenRejected(setups[at]!.connection, followsEvents);
      if (--serving === 0) faults.push(rejected);
      else emit({ type: "agent_dropped", message: `${rejected.message} ${rejected.hint}` });
    })
  ));
  if (faults.length) throw faults[0];
  emit({ type: "stopped", waiting: followsEvents ? locked[0]!.ledger.queue.size() : 0 });
}

async function agentListener(
  setup: Setup,
  { setting, ledger }: Locked,
  followsEvents: boolean,
): Promise<{ runningJobs(): number; run(shutdown: Shutdown): Promise<void> }> {
  const { connection, flags, limits, policy, world: { clock, env } } = setup;
  const { home, id, apiUrl, credentials } = connection;
  const { processId, declaration } = runtimeOf(flags, setting.program);
  const api = apiOf(connection, processId);
  let ends = 0;
  let cancelRelease: (() => void) | undefined;
  const emit: Emit = (news) => {
    setup.emit(news);
    reporter.hear(news);
    deliverer?.hear(news);
    if (news.type === "woke") doorbell.reopen();
    if (news.type === "job_activity" && "event" in news.job.input) {
      // A status that Papaya misses is no reason to disturb the job.
      api.reportActivity(news.job.subject, news.activity, { timeoutMs: 4000 }).catch(() => {});
    }
    if (news.type === "pulled" || news.type === "job_ended") {
      cancelRelease?.();
      cancelRelease = clock.after(IDLE_MS, releaseFreedMemory);
    }
    if (news.type === "job_ended" && ends++ % JOBS_BETWEEN_PRUNES === 0) {
      // A log that cannot be deleted now is tried again at the next round.
      Promise.try(() => pruneJobLogs(home, ledger.history.runningJobIds())).catch(() => {});
    }
  };
  const deps = { ...dependenciesOf(setup, setting, ledger), emit };
  const { http } = apiOf(connection, undefined, { patient: true });
  const reporter: Reporter = new Reporter({
    ...deps,
    emit: setup.emit,
    http,
    workspaceId: connection.workspaceId,
    connectionId: id,
    rules: setup.context.rules,
  });
  const { targets, worktrees } = setting;
  const deliverer: Deliverer | undefined = targets &&
    new (await import("./delivery/delivery.entry.ts")).Deliverer({
      ...deps,
      targets,
      worktrees,
      token: () => credentials.token(),
      wake: () => scheduler.wake(),
    });
  const scheduler: Scheduler = new Scheduler({ ...deps, runJob: deliverer?.runJob ?? deps.runJob });

  if (followsEvents) resumeLedger(ledger, setup);
  const events = !followsEvents ? undefined : new EventSource({
    ...deps,
    api,
    policy,
    reportsApi: new ReportsApi(api.http, connection.workspaceId),
    offCallApi: apiOf(connection, OFF_CALL_PROCESS),
    beforeRelease: (subject, hurry = scheduler.draining) => reporter.beforeRelease(subject, hurry),
    handBackOnShutdown: flags.handBackOnShutdown,
    onEventsFound: () => void doorbell.expectRing(),
    saveCursor: (cursor) => advanceCursor(home, id, cursor),
    sessionClaim: (event) =>
      isOwnEvent(event.id) ? undefined : sessionClaimOn(connection, event, clock.now()),
    async abandonedJobEnds({ sessionId, pid }) {
      const ended = await groupsEnd([pid], ABANDONED_JOB_WAIT_MS);
      if (ended) remove(scratchFolder(setting.temporary, sessionId));
      return ended;
    },
  }, scheduler);

  // A dispatched job names no sender, so neither --allow-from nor a supervisor could judge it.
  const dispatched = flags.allowFrom.length || setup.supervision
    ? undefined
    : new DispatchedSource({
      ...deps,
      jobsApi: new JobsApi(http),
      alone: !followsEvents,
      results: reporter.results,
    }, scheduler);

  const sources = [events, dispatched, deliverer?.follower].filter((source) =>
    source !== undefined
  );
  const ringAll = (): void => sources.forEach((source) => source.ring());
  const doorbell: Doorbell = new Doorbell({
    apiUrl,
    credentials,
    clock,
    socketBase: socketBaseUrl(env, apiUrl),
    onOpen() {
      emit({ type: "doorbell", open: true });
      ringAll();
    },
    onClose: () => emit({ type: "doorbell", open: false }),
    onRejected: ringAll,
    onJob: (id) => dispatched?.ring(id),
    onEvents: () => events?.ring(),
  });

  async function declare(): Promise<void> {
    const { program } = setting;
    emit({
      type: "listening",
      agent: connection.agent.ref,
      program: "command" in program ? program.command[0]! : program.runner.name,
      directories: worktrees.directories,
      worktrees: worktrees.folder,
    });
    if ("runner" in program && !worktrees.folder) emit({ type: "in_place" });
    for (const { root, remote, github } of targets?.all ?? []) {
      emit({
        type: "delivering",
        repository: worktrees.directories.length > 1 ? basename(root) : undefined,
        remote: remote.name,
        base: await remote.base(),
        pulls: !!github,
      });
    }
    if ("runner" in program) emit({ type: "confined", confinement: program.confinement });
    if (limits.pollMs >= ON_CALL_MS && !flags.once) {
      emit({ type: "polls_too_seldom", pollMs: limits.pollMs });
    }
    await api.declare(declaration, { timeoutMs: 5000, signal: scheduler.draining }).catch(
      (error) => {
        if (isApiError(error, 401)) throw error;
        if (isApiError(error)) emit({ type: "request_failed", request: "declare", error });
      },
    );
  }

  return {
    runningJobs: () => scheduler.running.length,
    async run(shutdown) {
      whenAborted(shutdown.draining, () => scheduler.drain());
      whenAborted(shutdown.stopping, () => scheduler.stop());
      const over = new AbortController();
      const reporting = reporter.run(over.signal);
      if (!flags.once) doorbell.run(over.signal).catch(scheduler.fail);
      try {
        // The first pull waits for the playbook, and says why if it does not come.
        if (followsEvents) await Promise.all([declare(), policy.playbook().catch(() => {})]);
        const changes = new Changes(clock, controlPath(ledgerPath(home, id)));
        serveControl({ ...deps, changes, scheduler, sources, events }, over.signal).catch(
          scheduler.fail,
        );
        await scheduler.run(sources);
      } finally {
        over.abort();
        await reporting;
      }
      if (!followsEvents || !flags.handBackOnShutdown) return;
      await api.handBack(undefined, { timeoutMs: 15_000 }).then(
        ({ holdsEnded }) => emit({ type: "handed_back", count: holdsEnded }),
        (error) => emit({ type: "request_failed", request: "hand_back", error }),
      );
    },
  };
}
