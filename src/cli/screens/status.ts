import { homeOf } from "../../home/home.ts";
import { nameOf, type Work } from "../../jobs/job.ts";
import { LogReader } from "../../jobs/logs/reader.ts";
import { sleep } from "../../lib/clock.ts";
import { columnsOf } from "../../lib/output.ts";
import { cut, fittedTable, fold } from "../../lib/screen.ts";
import { counted, duration, oneLine } from "../../lib/text.ts";
import type { World } from "../../lib/world.ts";
import type { ListenerReport } from "../../listener/overview.ts";
import { ago, withTilde } from "./format.ts";
import { readStatus, type Status } from "./read_status.ts";
import { statusJson } from "./status_json.ts";

const REFRESH_MS = 1000;
const RECENT_MS = 24 * 3_600_000;

export async function showStatus(
  { json, watch }: { json: boolean; watch: boolean },
  world: World,
): Promise<void> {
  const { clock, signal, stdout } = world;
  const screen = async (): Promise<string[]> => {
    const status = await readStatus(world);
    return json ? [JSON.stringify(statusJson(status))] : statusLines(status, watch, world);
  };
  if (!watch) return stdout.lines(await screen());
  const redraws = stdout.isTerminal() && !json;
  if (redraws) stdout.write("\x1b[2J");
  while (!signal.aborted) {
    const lines = await screen();
    if (!redraws) stdout.lines(json ? lines : [...lines, ""]);
    else {
      const fitting = lines.slice(0, Deno.consoleSize().rows - 1);
      stdout.write(`\x1b[H${fitting.map((line) => `\x1b[2K${line}\n`).join("")}\x1b[J`);
    }
    await sleep(clock, REFRESH_MS, signal);
  }
}

function statusLines({ connections, usage, now }: Status, watch: boolean, world: World): string[] {
  if (connections.length === 0) return ["This machine is not connected. Run papaya-agent connect"];
  const columns = columnsOf(world.stdout);
  const blocks = connections.map(({ agent, name, apiUrl, report, replies }, at) => {
    // An agent's sessions share one inbox, whatever their connection.
    const showsReplies = replies && connections[at - 1]?.agent !== agent;
    return [
      ...fold(
        "",
        oneLine(`${agent.name} (@${agent.ref}), ${name ?? "connected"} at ${apiUrl}`),
        columns,
        4,
      ),
      ...listenerLines(report, { now, columns: columns - 2, watch }, world).map((line) =>
        `  ${line}`
      ),
      ...showsReplies ? [`  Replies that wait for a session: ${replies}`] : [],
    ];
  });
  if (usage.worktrees || usage.dependencyBytes) {
    const size = `${(usage.dependencyBytes / 1e6).toFixed(0)} MB of dependencies`;
    blocks.push(
      fold(
        "Worktrees: ",
        `${usage.worktrees}, with ${size}, in ${withTilde(usage.folder, world.env)}`,
        columns,
      ),
    );
  }
  return blocks.flatMap((block, at) => at ? ["", ...block] : block);
}

function whyWaiting(
  { state, dueAt, tries }: ListenerReport["waiting"][number],
  alive: boolean,
  now: number,
): string {
  if (state === "behind") return "after an earlier event";
  if (state === "lost") return "held by another session";
  if (state === "deferred" && dueAt > now) {
    return `${tries ? "next try " : ""}in ${duration(dueAt - now)}`;
  }
  return alive ? "next free slot" : "next start";
}

function lastWords({ jobId }: Work, world: World): string {
  using reader = new LogReader(homeOf(world), jobId);
  return reader.newLines().findLast(({ text }) => /^\S/.test(text))?.text ?? "";
}

function listenerLines(
  report: ListenerReport | undefined,
  { now, columns, watch }: { now: number; columns: number; watch: boolean },
  world: World,
): string[] {
  if (!report) return ["Listener: never started. Run papaya-agent listen"];
  const { alive, process, lastPullAt, pullProblem, pause, pausedAt } = report;
  const { running, waiting, waitingCount, deliveries } = report;
  const failed = report.failed.filter(({ startedAt }) => now - startedAt < RECENT_MS);
  const field = (label: string, text: string): string[] =>
    fold(`${label}: `, oneLine(text), columns);
  const row = (
    work: Work,
    state: string,
  ): string[] => [nameOf(work), work.title ?? work.kind, state];
  const table = fittedTable(
    [
      ...running.map((run) => row(run, `for ${duration(now - run.startedAt)}`)),
      ...waiting.map((entry) => row(entry, whyWaiting(entry, alive, now))),
      ...failed.map((run) => row(run, ago(now - run.startedAt))),
      ...deliveries.map((each) => row(each, each.delivery.state)),
    ],
    columns - 2,
    1,
  );
  /** The table's next rows, each with its note. */
  const rows = (notes: readonly string[]): string[] =>
    notes.flatMap((
      note,
    ) => [`  ${table.shift()}`, ...note ? [cut(`    ${oneLine(note)}`, columns)] : []]);
  const lastPull = lastPullAt ? ago(now - lastPullAt) : "never";
  return [
    ...field(
      "Listener",
      alive && process
        ? `up ${duration(now - process.startedAt)}, pid ${process.pid}, ${process.worker} in ` +
          (process.directories ?? [process.directory]).map((each) => withTilde(each, world.env))
            .join(", ")
        : alive
        ? "starting"
        : "not running",
    ),
    // A listener for dispatched jobs alone never pulls.
    ...lastPullAt || pullProblem
      ? field("Last pull", lastPull + (pullProblem ? `; failing now: ${pullProblem}` : ""))
      : [],
    ...pausedAt === undefined
      ? []
      : field("Paused", `${ago(now - pausedAt)}, until papaya-agent resume`),
    ...pause && pause.until > now
      ? field("Paused", `for ${duration(pause.until - now)} more: ${pause.reason}`)
      : [],
    `Running: ${running.length ? counted(running.length, "job") : "nothing"}`,
    ...rows(running.map((run) => watch ? lastWords(run, world) : "")),
    `Waiting: ${waitingCount ? counted(waitingCount, "event") : "nothing"}`,
    ...rows(waiting.map(() => "")),
    ...waitingCount > waiting.length ? [`  and ${waitingCount - waiting.length} more`] : [],
    ...failed.length ? ["Failed in the last day (papaya-agent jobs retry runs one again):"] : [],
    ...rows(failed.map(({ detail }) => detail ?? "")),
    ...deliveries.length ? ["Deliveries:"] : [],
    ...rows(deliveries.map(({ delivery }) => delivery.reason ?? delivery.link ?? "")),
  ];
}
