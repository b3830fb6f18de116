/**
 * Runs a host on a job, through its bundled runner.
 *
 * @module
 */

import type { HostRun, HostSetting } from "../hosts/runner/runner.ts";
import { runInForeground } from "../lib/foreground.ts";
import { LineSplitter } from "../lib/lines.ts";
import { requireProgram } from "../lib/process.ts";
import { PRIVATE_VARIABLES, secretsByVariable } from "../lib/redact.ts";
import { pinnedRelay } from "./pinned_relay.ts";
import type { Sandbox } from "./sandbox/sandbox.ts";
import type { BundledProgram, Task } from "./setting.ts";

/** A host's output is JSON lines, and one can hold a whole file. */
const LINE_LIMIT = 4 * 1024 * 1024;

function hostSettingOf(
  { confinement }: BundledProgram,
  { setting: { connection }, place, files }: Task,
  { request }: Sandbox,
): HostSetting & Sandbox["request"] {
  const { env } = request;
  return {
    ...request,
    confinement,
    directory: place.directory,
    contextFile: files.context,
    scratch: files.folder,
    home: connection.home,
    // It masks the secrets in what the model posts, so it must know them.
    relay: pinnedRelay(connection, env, [...secretsByVariable(env).keys(), PRIVATE_VARIABLES]),
  };
}

/** Gives the terminal to the host, and resolves with its exit status. */
export async function openBundled(
  program: BundledProgram,
  task: Task,
  sandbox: Sandbox,
): Promise<number> {
  const setting = hostSettingOf(program, task, sandbox);
  const { argv: [name, ...args], env } = await program.runner.openCommand(
    setting,
    task.job.conversation!,
  );
  const place = { cwd: setting.directory, env: { ...setting.env, ...env } };
  return await runInForeground([requireProgram(name!, place.env, place.cwd), ...args], place);
}

export function startBundled(
  program: BundledProgram,
  task: Task,
  sandbox: Sandbox,
  on: { conversation(id: string): void; activity(activity: string): void },
): HostRun {
  const { runner, maxCostUsd } = program;
  const { job, place, prompt, log, processes } = task;
  const { env } = sandbox.request;
  return runner.start({
    ...hostSettingOf(program, task, sandbox),
    prompt,
    // A host takes no budget of 0, and any at all pays for one request.
    maxCostUsd: maxCostUsd && Math.max(0.0001, maxCostUsd - (job.spent?.costUsd ?? 0)),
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
