import type { Work } from "../../jobs/job.ts";
import type { ListenerReport } from "../../listener/overview.ts";
import { isoTime } from "./format.ts";
import type { Status } from "./read_status.ts";

export function statusJson({ config, connections, usage, now }: Status): Record<string, unknown> {
  return {
    signed_in_as: config.session?.refresh_token ? config.session.email : null,
    worktrees: {
      folder: usage.folder,
      count: usage.worktrees,
      dependency_bytes: usage.dependencyBytes,
    },
    connections: connections.map(({ agent, report, replies, ...connection }) => ({
      agent: { id: agent.id, ref: agent.ref, name: agent.name },
      workspace_id: agent.entry.workspace_id,
      connection: { id: connection.id, name: connection.name ?? null },
      harness: connection.harness ?? null,
      api_url: connection.apiUrl ?? null,
      replies_waiting: replies,
      listener: report ? listenerJson(report, now) : null,
    })),
  };
}

function listenerJson(report: ListenerReport, now: number): Record<string, unknown> {
  const { alive, process, pause, pausedAt } = report;
  const work = ({ jobId, key, subject, kind, title }: Work) => ({
    job_id: jobId,
    key,
    subject,
    kind,
    title,
  });
  const byBreaker = pause && pause.until > now
    ? { until: isoTime(pause.until), reason: pause.reason }
    : null;
  return {
    alive,
    pid: alive ? process?.pid : null,
    started_at: isoTime(process?.startedAt),
    working_directory: process?.directory ?? null,
    last_pull_at: isoTime(report.lastPullAt),
    pull_problem: report.pullProblem ?? null,
    paused: pausedAt === undefined ? byBreaker : { until: null, reason: "papaya-agent pause" },
    running: report.running.map((run) => ({
      ...work(run),
      started_at: isoTime(run.startedAt),
      running_seconds: (now - run.startedAt) / 1000,
    })),
    waiting_count: report.waitingCount,
    waiting: report.waiting.map((entry) => ({
      ...work(entry),
      event_id: entry.id,
      state: entry.state,
    })),
    failed: report.failed.map((run) => ({
      ...work(run),
      started_at: isoTime(run.startedAt),
      detail: run.detail,
    })),
    deliveries: report.deliveries.map(({ key, subject, title, delivery }) => ({
      key,
      subject,
      title,
      ...delivery,
    })),
  };
}
