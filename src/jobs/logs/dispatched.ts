import { toggle } from "../../lib/env.ts";
import { remove, writeAtomic } from "../../lib/files.ts";
import { join } from "../../lib/paths.ts";
import { redact } from "../../lib/redact.ts";
import { counted, length, oneLine, printable } from "../../lib/text.ts";
import type { DispatchedJob } from "../../papaya/jobs_api.ts";
import type { JobSetting } from "../setting.ts";
import { jobFolder } from "./log.ts";

/** Saves and shows what is needed to see why a dispatched job ran as it did. */
export function recordDispatched(
  { id, prompt = "", ...fields }: DispatchedJob,
  { connection, program, dispatchedDirectories: allowed, directory, env, echo }: JobSetting,
  resolved: string | undefined,
  sessionFile: string,
): void {
  const folder = jobFolder(connection.home, id);
  const command = "command" in program ? program.command : [program.runner.name];
  const hint = fields.working_directory_hint;
  const metadata = {
    job_id: id,
    agent_name: connection.agent.name,
    working_directory_hint: hint ?? null,
    source_work_item_id: fields.source_work_item_id ?? null,
    runner_session_key: fields.runner_session_key ?? null,
    runner_session_id: fields.runner_session_id ?? null,
    configured_working_directory: directory,
    resolved_working_directory: resolved ?? null,
    allowed_working_directories: allowed,
    command,
    prompt_chars: length(prompt),
  };
  const save = (name: string, text: string): void =>
    writeAtomic(join(folder, name), redact(text), { durable: false });
  save("prompt.md", prompt);
  save("metadata.json", JSON.stringify(metadata, null, 2));
  remove(sessionFile);

  const asked = hint ? ` (asked for ${hint}; allowed: ${allowed.join(", ") || "any"})` : "";
  const facts = [
    `Its prompt of ${counted(metadata.prompt_chars, "character")} is in ${folder}/prompt.md`,
    `It runs ${JSON.stringify(command)} in ${resolved ?? "no directory"}${asked}`,
  ];
  echo(id, facts.map((line) => oneLine(redact(line), 1000)));
  if (toggle(env, "PAPAYA_AGENT_LOG_FULL_PROMPT")) echo(id, printable(redact(prompt)).split("\n"));
}
