/**
 * Runs a host on a job, through its bundled runner.
 *
 * @module
 */

import type { HostRun } from "../hosts/runner/runner.ts";
import { LineSplitter } from "../lib/lines.ts";
import { PRIVATE_VARIABLES, secretsByVariable } from "../lib/redact.ts";
import { pinnedRelay } from "./pinned_relay.ts";
import type { Sandbox } from "./sandbox/sandbox.ts";
import type { BundledProgram } from "./setting.ts";
import type { Task } from "./task.ts";

/** A host's output is JSON lines, and one can hold a whole file. */
const LINE_LIMIT = 4 * 1024 * 1024;

export function startBundled(
  { runner, confinement }: BundledProgram,
  { job, setting: { connection }, place, prompt, files, log, processes }: Task,
  sandbox: Sandbox,
  on: { conversation(id: string): void; activity(activity: string): void },
): HostRun {
  const { env } = sandbox.request;
  return runner.start({
    ...sandbox.request,
    prompt,
    confinement,
    directory: place.directory,
    contextFile: files.context,
    scratch: files.folder,
    home: connection.home,
    // It masks the secrets in what the model posts, so it must know them.
    relay: pinnedRelay(connection, env, [...secretsByVariable(env).keys(), PRIVATE_VARIABLES]),
    conversation: job.conversation,
    signal: processes.supervision.signal,
    onConversation: on.conversation,
    onProgress({ text, activity, output }) {
      if (activity) on.activity(activity);
      log.line(text);
      if (output?.length) log.detail(output);
    },
    async launch(launch) {
      const lines = new LineSplitter(LINE_LIMIT, launch.onLine);
      let stderrTail = "";
      const exitCode = await processes.run({
        argv: launch.argv,
        stdin: launch.stdin,
        cwd: place.directory,
        env: { ...env, ...launch.env },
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
