/**
 * The start of a conversation, which comes again after each compaction or resume.
 *
 * @module
 */

import { contextBlock } from "../agent/context_block.ts";
import { declarationFor } from "../agent/declaration.ts";
import { readContextCache, updateContextCache } from "../home/context_cache.ts";
import { parseTimestamp, timestamp, within } from "../lib/clock.ts";
import { variable } from "../lib/env.ts";
import { readText } from "../lib/files.ts";
import { quote } from "../lib/shell.ts";
import { PRODUCTION_URL } from "../papaya/endpoints.ts";
import type { HookDependencies, HookEvent, Message } from "./event.ts";

const DECLARATION_LASTS_MS = 24 * 3_600_000;
const DECLARATION_PATIENCE_MS = 1000;
const REMEMBERED_SESSIONS = 20;

export async function atStart(deps: HookDependencies, { refresh }: HookEvent): Promise<Message> {
  const { leases: { conversation }, clock, dialect, host, log } = deps;
  const [context] = await Promise.all([
    deps.context.current(dialect.events.start, { refresh }),
    declareDaily(deps).catch(log),
  ]);

  const now = clock.now();
  const hash = context?.contentHash ?? "";
  const { reservationId } = await conversation.apply(
    { type: "hook_ran", at: now, host },
    { type: "context_seen", at: now, hash },
  );
  const steps = [
    () => exportVariables(deps, reservationId),
    () => recordForOtherClients(deps, reservationId, hash),
  ];
  for (const step of steps) await Promise.try(step).catch(log);

  const closing = `This session's reservation id is ${reservationId}. It is the session_id of ` +
    "reserve_subject and release_subject, and is filled in for you when you leave it out.";
  if (context) return { text: contextBlock(context, [closing]) };
  return { text: `Call get_my_agent_context before you act in Papaya.\n\n${closing}` };
}

async function declareDaily({ connection, clock, apiOf }: HookDependencies): Promise<void> {
  const { home, id, harness = "claude" } = connection;
  const declaredAt = parseTimestamp(readContextCache(home, id).declared_at) ?? 0;
  if (Math.abs(clock.now() - declaredAt) < DECLARATION_LASTS_MS) return;
  const declaring = apiOf(connection).declare(declarationFor(harness))
    .then(() =>
      updateContextCache(home, id, (cache) => cache.declared_at = timestamp(clock.now()))
    );
  await within(clock, DECLARATION_PATIENCE_MS, declaring);
}

/** Claude Code reads this file before each shell command of the session. */
function exportVariables({ connection, env }: HookDependencies, reservationId: string): void {
  const path = variable(env, "CLAUDE_ENV_FILE");
  if (!path) return;
  const variables = {
    PAPAYA_AGENT_TOKEN: connection.credentials.token(),
    PAPAYA_WORKSPACE_ID: connection.workspaceId,
    ...connection.apiUrl !== PRODUCTION_URL && { PAPAYA_API_URL: connection.apiUrl },
    PAPAYA_SESSION_ID: reservationId,
  };
  const lines = Object.entries(variables).map(([name, value]) =>
    `export ${name}=${quote(value, "sh")}\n`
  );
  const unfinished = /[^\n]$/.test(readText(path) ?? "");
  Deno.writeTextFileSync(path, (unfinished ? "\n" : "") + lines.join(""), {
    append: true,
    mode: 0o600,
  });
}

/** The Python client finds a session's reservation id in the context cache. */
function recordForOtherClients(
  deps: HookDependencies,
  session_id: string,
  hash: string,
): Promise<void> {
  const { connection, leases: { conversation: { id } }, clock } = deps;
  const now = timestamp(clock.now());
  return updateContextCache(connection.home, connection.id, (cache) => {
    const others = Object.entries(cache.sessions ?? {}).filter(([other]) => other !== id)
      .sort(([, a], [, b]) =>
        (parseTimestamp(b.started_at) ?? 0) - (parseTimestamp(a.started_at) ?? 0)
      );
    const started_at = cache.sessions?.[id]?.started_at ?? now;
    cache.sessions = Object.fromEntries([
      ...others.slice(0, REMEMBERED_SESSIONS - 1),
      [id, { session_id, started_at, content_hash: hash, hash_recorded_at: now }],
    ]);
  });
}
