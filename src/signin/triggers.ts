/**
 * Triggers: connections through which Papaya starts a routine for each event. Only their ids are
 * stored. A trigger that is not recorded here is revoked, since nothing could clear it later.
 *
 * @module
 */

import type { Connection } from "../agent/connection.ts";
import { configuredAgents } from "../agent/agents.ts";
import { readConfig, updateConfig } from "../home/config.ts";
import type { Config } from "../home/config_schema.ts";
import { homeOf } from "../home/home.ts";
import { timestamp } from "../lib/clock.ts";
import { isUserError, UserError } from "../lib/errors.ts";
import { sha256Hex } from "../lib/text.ts";
import type { World } from "../lib/world.ts";
import { DeliveryApi } from "../papaya/delivery_api.ts";
import { PRODUCTION_URL } from "../papaya/endpoints.ts";
import type { ListedConnection, UserApi } from "../papaya/user_api.ts";
import { httpWith } from "./connect.ts";
import { userApiAt } from "./user_session.ts";

export interface Trigger {
  readonly agent: { readonly id: string; readonly workspaceId: string; readonly ref: string };
  readonly apiUrl: string;
  readonly url: string;
  readonly connectionId: string;
  readonly createdAt: string | null;
  readonly answersMentions: boolean;
}

export function storedTriggers(config: Config): Trigger[] {
  const agents = configuredAgents(config);
  return Object.entries(config.triggers ?? {}).flatMap(([id, byUrl]) => {
    const known = agents.find((agent) => agent.id === id);
    return Object.entries(byUrl).map(([url, record]) => ({
      agent: {
        id,
        workspaceId: record.workspace_id ?? known?.entry.workspace_id ?? "",
        ref: known?.ref ?? id,
      },
      apiUrl: record.server_url ?? config.server_url ?? PRODUCTION_URL,
      url,
      connectionId: record.connection_id ?? "",
      createdAt: record.created_at ?? null,
      answersMentions: !!record.answers_mentions,
    }));
  });
}

/** Returns the new connection's id. An earlier trigger for this URL lasts until the new one works. */
export async function setTrigger(
  { agent: { id }, workspaceId, apiUrl, home }: Connection,
  { url, key, answerMentions }: { url: string; key: string; answerMentions: boolean },
  world: World,
): Promise<string> {
  // Once a connection exists, Ctrl-C must not keep it from being recorded or revoked.
  const api = await userApiAt(apiUrl, { ...world, signal: new AbortController().signal });
  const agent = { id, workspaceId };
  const made = await api.ensureConnection(agent, {
    display_name: `Routine trigger (${new URL(url).hostname})`,
    machine_id: `trigger-${(await sha256Hex(url)).slice(0, 24)}`,
  });
  let replaced: string | null | undefined;
  try {
    const delivery = new DeliveryApi(httpWith({ apiUrl, token: made.token }), workspaceId);
    if (!await delivery.push("trigger", url, key)) throw tooOld("triggers");
    if (answerMentions && !await delivery.answerMentions()) throw tooOld("--answer-mentions");
    replaced = await updateConfig(home, (config) => {
      const byUrl = (config.triggers ??= {})[id] ??= {};
      const earlier = byUrl[url]?.connection_id;
      byUrl[url] = {
        connection_id: made.id,
        created_at: timestamp(Date.now()),
        answers_mentions: answerMentions,
        workspace_id: workspaceId,
        server_url: apiUrl,
      };
      return earlier;
    });
  } catch (error) {
    await revokeOrTell(api, agent, made.id);
    throw error;
  }
  if (replaced && replaced !== made.id) await revokeOrTell(api, agent, replaced);
  return made.id;
}

async function revokeOrTell(
  api: UserApi,
  agent: { id: string; workspaceId: string },
  id: string,
): Promise<void> {
  await api.revokeConnection(agent, id).catch((cause) => {
    const hint = "It may start paid runs: end it in the Papaya app.";
    throw new UserError(`The spare connection ${id} could not be revoked.`, { hint, cause });
  });
}

export function tooOld(feature: string): UserError {
  return new UserError(`This Papaya server does not support ${feature}.`, {
    hint: "Use papaya-agent listen instead.",
    code: "unsupported",
  });
}

export async function clearTrigger(
  { agent, apiUrl, url, connectionId }: Trigger,
  world: World,
): Promise<void> {
  await (await userApiAt(apiUrl, world)).revokeConnection(agent, connectionId);
  await updateConfig(homeOf(world), (config) => {
    const { triggers = {} } = config;
    delete triggers?.[agent.id]?.[url];
    if (!Object.keys(triggers?.[agent.id] ?? {}).length) delete triggers?.[agent.id];
    if (!Object.keys(triggers ?? {}).length) delete config.triggers;
  });
}

/** The rows of `trigger list --json`. Without a session or a network, they say what is stored. */
export async function triggerReports(world: World) {
  const listings = new Map<string, ListedConnection[] | string>();
  const reports = [];
  for (const trigger of storedTriggers(readConfig(homeOf(world)))) {
    const { agent, apiUrl, answersMentions } = trigger;
    const listing: ListedConnection[] | string = listings.get(apiUrl + agent.id) ??
      await userApiAt(apiUrl, world).then((api) => api.connections(agent))
        .catch((error) => isUserError(error) ? error.message : Promise.reject<string>(error));
    listings.set(apiUrl + agent.id, listing);
    const listed = typeof listing === "string"
      ? undefined
      : listing.find(({ id }) => id === trigger.connectionId);
    const isGone = !listed || (listed.status ?? "active") !== "active" && !listed.answerer;
    const check = typeof listing === "string"
      ? "unchecked"
      : isGone
      ? "gone"
      : listed.answerer === undefined
      ? "unreported"
      : "reported";
    const isKnown = check === "reported" || check === "gone";
    reports.push({
      agent: agent.ref,
      url: trigger.url,
      connection_id: trigger.connectionId,
      created_at: trigger.createdAt,
      answers_mentions: isKnown ? !!listed?.answerer : answersMentions,
      answers_mentions_source: isKnown ? "papaya" : "local",
      answers_mentions_set_here: answersMentions,
      answerer: listed?.answerer,
      papaya_check: check,
      papaya_check_detail: typeof listing === "string" ? listing : undefined,
    });
  }
  return reports;
}
