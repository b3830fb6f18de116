/**
 * The pass-through inside a listener's job. The listener keeps the lease and follows the stream,
 * so all that we add is a way for the model to finish or decline, and a note of what it posted.
 *
 * @module
 */

import * as z from "zod/mini";
import type { Connection } from "../../agent/connection.ts";
import type { ContextSource } from "../../agent/context.ts";
import { writeNote } from "../../jobs/files.ts";
import { type Env, variable } from "../../lib/env.ts";
import { UserError } from "../../lib/errors.ts";
import { knownSecrets } from "../../lib/redact.ts";
import { oneLine } from "../../lib/text.ts";
import { defineTool, optional } from "../../lib/tool.ts";
import { textAt } from "../../papaya/events.ts";
import type { Extension, LocalTool } from "./extension.ts";
import { jobClosing } from "./job_closing.ts";

/** Throws if `connection` is not the one that the job was started for. */
export function jobExtension(connection: Connection, context: ContextSource, env: Env): Extension {
  const ours = {
    PAPAYA_AGENT_ID: connection.agent.id,
    PAPAYA_WORKSPACE_ID: connection.workspaceId,
    PAPAYA_CONNECTION_ID: connection.id,
  };
  for (const [name, value] of Object.entries(ours)) {
    if ((variable(env, name) ?? value) === value) continue;
    throw new UserError(`This job belongs to another connection: ${name} is not ${value}.`, {
      hint: "Restart papaya-agent listen, so that it uses what is connected now.",
      code: "identity_mismatch",
    });
  }
  const declineFile = variable(env, "PAPAYA_DECLINE_FILE");
  const [finishFile, eventFile] = [env.PAPAYA_FINISH_FILE, env.PAPAYA_EVENT_FILE];
  const closing = finishFile && eventFile ? jobClosing(finishFile, eventFile, context) : undefined;
  return {
    tools: [closing?.tool ?? [], declineFile ? declineTool(declineFile) : []].flat(),
    secrets: knownSecrets(env),
    observe: closing?.observe,
    leaseId: ({ input }) => textAt(input, "session_id") ?? variable(env, "PAPAYA_SESSION_ID"),
  };
}

function declineTool(path: string): LocalTool {
  return defineTool({
    name: "papaya_decline",
    description: "Give this event back because it is not yours to act on (wrong repository, " +
      "wrong machine, out of scope), so that another machine can take it. Do nothing else after.",
    input: { reason: optional(z.string(), "Why, in one line.") },
    run(input) {
      const reason = oneLine(input.reason ?? "", 500) || "No reason was given.";
      writeNote(path, `${reason}\n`);
      return "Declined. Stop now, and change or post nothing more.";
    },
  });
}
