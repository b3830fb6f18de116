/**
 * Runs a bundled runner inside a job, whether an event started the job or Papaya dispatched it.
 *
 * @module
 */

import type { Connection } from "../agent/connection.ts";
import type { Confinement, Runner, RunReport, RunRequest } from "../hosts/runner.ts";
import { LineSplitter } from "../lib/lines.ts";
import type { ProcessOptions } from "../lib/process.ts";
import type { JobFiles } from "./job_files.ts";
import type { JobLog } from "./job_log.ts";
import { pinnedRelay } from "./pinned_relay.ts";

export interface BundledWorker {
  readonly runner: Runner;
  readonly confinement: Confinement;
}

export interface BundledJob extends
  Pick<
    RunRequest,
    "prompt" | "directory" | "env" | "conversation" | "signal" | "onConversation"
  > {
  readonly connection: Connection;
  readonly files: JobFiles;
  readonly log: JobLog;
  onActivity?(activity: string): void;
  /** Runs a program under the job's supervision, and resolves with its exit status. */
  launch(options: ProcessOptions): Promise<number>;
}

/** A runner's output is JSON lines, and one can hold a whole file. */
const LINE_LIMIT = 4 * 1024 * 1024;

export function runBundled(
  { runner, confinement }: BundledWorker,
  { connection, files, log, onActivity, launch, ...request }: BundledJob,
): Promise<RunReport> {
  return runner.run({
    ...request,
    contextFile: files.context,
    scratch: files.folder,
    home: connection.home,
    confinement,
    relay: pinnedRelay(connection, request.env),
    onProgress({ text, activity }) {
      if (activity) onActivity?.(activity);
      log.line(text);
    },
    async launch({ argv, stdin, env, onLine }) {
      const lines = new LineSplitter(LINE_LIMIT, (line, cut) => cut || onLine(line));
      let stderrTail = "";
      const exitCode = await launch({
        argv,
        stdin,
        cwd: request.directory,
        env: { ...request.env, ...env },
        onOutput(text, stream) {
          if (stream === "stdout") return lines.push(text);
          stderrTail = (stderrTail + text).slice(-4000);
          log.push(text, stream);
        },
      });
      lines.end();
      return { exitCode, stderrTail };
    },
  });
}
