import { readAgents } from "../../../agent/connection.ts";
import { connectionsOf } from "../../../agent/stored_connections.ts";
import { homeOf } from "../../../home/home.ts";
import { jobIdOf } from "../../../jobs/job.ts";
import { table } from "../../../lib/table.ts";
import { counted, duration, oneLine } from "../../../lib/text.ts";
import type { ListenerReport } from "../../../listener/report/reports.entry.ts";
import { defineCommand } from "../../command.ts";
import { isoTime } from "./format.ts";

export const status = defineCommand({
  name: "status",
  summary: "Show who is connected, and what each listener is doing",
  details: "It reads only this machine's files. papaya-agent doctor also asks Papaya.",
  examples: ["status", "status --json"],
  flags: { json: { help: "Print one JSON object" } },

  async run({ json }, world) {
    const { listenerReport } = await import("../../../listener/report/reports.entry.ts");
    const home = homeOf(world);
    const now = world.clock.now();
    const { config, agents } = readAgents(home);
    const connections = agents.flatMap((agent) =>
      connectionsOf(config, agent).map((connection) => ({
        ...connection,
        agent,
        report: listenerReport(home, connection.id),
      }))
    );

    const { worktreeUsage } = await import("../../../jobs/worktrees/usage.entry.ts");
    const usage = worktreeUsage(world);

    if (json) {
      return world.stdout.line(JSON.stringify({
        signed_in_as: config.session?.refresh_token ? config.session.email : null,
        worktrees: {
          folder: usage.folder,
          count: usage.worktrees,
          dependency_bytes: usage.dependencyBytes,
        },
        connections: connections.map(({ agent, report, ...connection }) => ({
          agent: { id: agent.id, ref: agent.ref, name: agent.name },
          workspace_id: agent.entry.workspace_id,
          connection: { id: connection.id, name: connection.name ?? null },
          harness: connection.harness ?? null,
          api_url: connection.apiUrl ?? null,
          listener: report ? listenerJson(report, now) : null,
        })),
      }));
    }
    if (connections.length === 0) {
      return world.stdout.line("This machine is not connected. Run papaya-agent connect");
    }
    world.stdout.line(
      connections.map(({ agent, name, apiUrl, report }) =>
        [
          oneLine(`${agent.name} (@${agent.ref}), ${name ?? "connected"} at ${apiUrl}`),
          ...listenerLines(report, now).map((line) => `  ${line}`),
        ].join("\n")
      ).join("\n\n"),
    );
    if (usage.worktrees === 0 && usage.dependencyBytes === 0) return;
    const size = `${(usage.dependencyBytes / 1e6).toFixed(0)} MB of dependencies`;
    world.stdout.line(`\nWorktrees: ${usage.worktrees}, with ${size}, in ${oneLine(usage.folder)}`);
  },
});

function listenerJson(report: ListenerReport, now: number): Record<string, unknown> {
  const { alive, process, pause } = report;
  return {
    alive,
    pid: alive ? process?.pid : null,
    started_at: isoTime(process?.startedAt),
    working_directory: process?.directory ?? null,
    last_pull_at: isoTime(report.lastPullAt),
    pull_problem: report.pullProblem ?? null,
    paused: pause && pause.until > now
      ? { until: isoTime(pause.until), reason: pause.reason }
      : null,
    running: report.running.map(({ jobId, subject, kind, title, startedAt }) => ({
      ...{ job_id: jobId, subject, kind, title },
      started_at: isoTime(startedAt),
      running_seconds: (now - startedAt) / 1000,
    })),
    waiting_count: report.waitingCount,
    waiting: report.waiting.map(({ id, subject, kind, title, state }) => (
      { event_id: id, subject, kind, title: title ?? null, state }
    )),
  };
}

function listenerLines(report: ListenerReport | undefined, now: number): string[] {
  if (!report) return ["Listener: never started. Run papaya-agent listen"];
  const { alive, process, lastPullAt, pullProblem, pause, running, waiting, waitingCount } = report;
  const whyWaiting = ({ state, dueAt }: (typeof waiting)[number]): string =>
    ({
      ready: alive ? "next free slot" : "next start",
      deferred: dueAt > now ? `in ${duration(dueAt - now)}` : "next free slot",
      behind: "after an earlier event",
      lost: "held by another session",
    })[state];
  const rows = table([
    ...running.map((run) => [
      ...[run.jobId, run.kind],
      ...[`for ${duration(now - run.startedAt)}`, run.title ?? run.subject],
    ]),
    ...waiting.map((e) => [jobIdOf(e.id), e.kind, whyWaiting(e), e.title ?? e.subject]),
  ]).map((row) => `  ${row}`);
  const lastPull = lastPullAt ? `${duration(now - lastPullAt)} ago` : "never";
  const failing = pullProblem ? `; failing now: ${oneLine(pullProblem)}` : "";
  return [
    alive && process
      ? `Listener: up ${duration(now - process.startedAt)}, pid ${process.pid}, ` +
        `${process.worker} in ${process.directory}`
      : `Listener: ${alive ? "starting" : "not running"}`,
    // A listener for dispatched jobs alone never pulls.
    ...lastPullAt || pullProblem ? [`Last pull: ${lastPull}${failing}`] : [],
    ...pause && pause.until > now
      ? [`Paused: for ${duration(pause.until - now)} more: ${pause.reason}`]
      : [],
    `Running: ${running.length ? counted(running.length, "job") : "nothing"}`,
    ...rows.slice(0, running.length),
    `Waiting: ${waitingCount ? counted(waitingCount, "event") : "nothing"}`,
    ...rows.slice(running.length),
    ...waitingCount > waiting.length ? [`  and ${waitingCount - waiting.length} more`] : [],
  ];
}
