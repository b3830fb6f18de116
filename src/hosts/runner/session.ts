/**
 * What running any host comes to: resume the conversation or start one, and read how it went.
 *
 * @module
 */

import { isRecord, tryParse } from "../../lib/json.ts";
import type { HostRun, Launch, RunCause, RunReport, RunRequest } from "./runner.ts";

/** What one line of a host's output tells us. */
export interface HostNews {
  conversation?: string;
  progress?: { text: string; activity?: string };
  /** The model used a tool. */
  acted?: true;
  /** The model's latest words. */
  said?: string;
  /** How the turn ended. A later ending replaces an earlier one. */
  ending?: { error?: string; unavailable?: boolean; costUsd?: number };
}

export interface HostSession {
  /** Without a conversation, it starts a new one. */
  commandLine(conversation: string | undefined): Omit<Launch, "onLine">;
  read(message: Record<string, unknown>): HostNews[];
}

/** An id may come from the server, and must never be read as a flag or a session's name. */
const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

async function attempt(
  request: RunRequest,
  session: HostSession,
  conversation: string | undefined,
): Promise<{ began: boolean; acted: boolean; report: RunReport }> {
  const seen: HostNews = {};
  const { exitCode, stderrTail } = await request.launch({
    ...session.commandLine(conversation),
    onLine(line) {
      const message = tryParse(line);
      for (const news of isRecord(message) ? session.read(message) : []) {
        if (news.conversation) request.onConversation(news.conversation);
        if (news.progress) request.onProgress(news.progress);
        Object.assign(seen, news);
      }
    },
  });

  const began = seen.conversation !== undefined;
  const acted = seen.acted ?? false;
  const { error, unavailable, costUsd } = seen.ending ?? {};
  if (exitCode === 0 && seen.ending && error === undefined) {
    return {
      began,
      acted,
      report: { cause: { kind: "done" }, exitCode, summary: seen.said, costUsd, progressed: acted },
    };
  }
  const summary = error || stderrTail.trim() || `It ended early, with status ${exitCode}.`;
  // A host that fails before it has opened a conversation has not looked at this job at all.
  const failsEveryJob = (unavailable || !began) && !request.signal.aborted;
  const cause: RunCause = failsEveryJob
    ? { kind: "passing_fault", fault: began ? "usage_limit" : "cannot_start" }
    : { kind: "final_fault", fault: "failed" };
  return {
    began,
    acted,
    report: { cause, exitCode: exitCode || 1, summary, costUsd, progressed: acted },
  };
}

export async function runSession(request: RunRequest, session: HostSession): Promise<RunReport> {
  if (request.conversation && UUID.test(request.conversation)) {
    const { began, acted, report } = await attempt(request, session, request.conversation);
    // It may be gone, damaged or too long. Nothing has been done yet, so nothing is done twice.
    const isUnusable = !began || (report.cause.kind === "final_fault" && !acted);
    if (!isUnusable || request.signal.aborted) return report;
    request.onProgress({ text: "The earlier conversation cannot go on, so a new one starts." });
  }
  return (await attempt(request, session, undefined)).report;
}

/** A host that reads its whole prompt at the start takes no message later. */
export function oneWay(
  run: (request: RunRequest) => Promise<RunReport>,
): (request: RunRequest) => HostRun {
  return (request) => ({ result: run(request), send: () => Promise.resolve(false) });
}
