/**
 * The tools of a host that acts as the person. Their token belongs to no workspace, so the one that
 * was chosen is filled in, and hidden from the model.
 *
 * @module
 */

// @ts-types="@modelcontextprotocol/sdk/types"
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { newSessionId } from "../../agent/leases/ids.ts";
import { readConfig } from "../../home/config.ts";
import { homeOf } from "../../home/home.ts";
import { logHook } from "../../home/hook_log.ts";
import { harnessOf } from "../../hosts/registry.ts";
import { isUserError, messageOf, UserError } from "../../lib/errors.ts";
import { isRecord, tryParse } from "../../lib/json.ts";
import type { Listing } from "../../lib/tool.ts";
import type { World } from "../../lib/world.ts";
import { textAt } from "../../papaya/events.ts";
import { route } from "../../papaya/http.ts";
import { WorkspaceApi } from "../../papaya/workspace_api.ts";
import { isLogOn, LazyLog } from "../../sessions/log/tool.ts";
import { nameIn } from "../../sessions/registry.ts";
import { sessionAccess, userApi } from "../../signin/user_session.ts";
import { type Fields, newRequest } from "../relay/message.ts";
import { ownUpstream } from "../upstream/own_client.ts";
import { resultOf, type SubsetTool } from "./result.ts";
import { DISCOVERY, type Gate, serviceTools } from "./service_tools.ts";

/** All that `mcp --user` takes from the hosted server. */
const LOG_READERS = [
  "list_agent_sessions",
  "get_agent_session",
  "get_work_digest",
  "get_ticket_activity",
  "find_session_overlap",
  "get_prior_context",
];

/** A list that cannot be had is one line on stderr, and no such tools. */
export async function personTools(
  world: World,
  workspaceId: string,
  hosted: "all" | "logReaders",
): Promise<SubsetTool[]> {
  const { http } = userApi(world);
  const gate: Gate = (_name, _input, signal) => new WorkspaceApi(http, workspaceId, { signal });
  const [fromPapaya, fromServices] = await Promise.all([
    hostedTools(world, workspaceId).catch((error) => {
      if (!isUserError(error) && error?.name !== "TimeoutError") throw error;
      world.stderr.line(`Papaya's own tools are left out: ${error.message}`);
      return [];
    }),
    serviceTools(new WorkspaceApi(http, workspaceId, DISCOVERY), gate, world.stderr),
  ]);
  return [
    ...fromPapaya.filter(({ name }) => hosted === "all" || LOG_READERS.includes(name)),
    ...fromServices,
    ...isLogOn(world.env) ? [logTool(world, workspaceId)] : [],
  ];
}

function logTool(world: World, workspaceId: string): SubsetTool {
  const home = homeOf(world);
  const name = `gw:${nameIn(world.env) ?? newSessionId("g")}`;
  const { tool } = new LazyLog({
    ...world,
    home,
    // So that what one person left unsent never goes out as another's.
    owner: `${workspaceId}-${readConfig(home).session?.email}`,
    http: userApi(world).http,
    base: route`/agent-client/workspaces/${workspaceId}/me/sessions`,
    name: () => name,
    harness: harnessOf(world.env),
    log: (error) => logHook(home, "session log", messageOf(error)),
  });
  return { ...tool, call: async (input, signal) => resultOf(await tool.call(input, signal)) };
}

async function hostedTools(world: World, workspace_id: string): Promise<SubsetTool[]> {
  const upstream = ownUpstream({ ...sessionAccess(world), clock: world.clock });
  const ask = async (method: string, params: Fields, signal: AbortSignal): Promise<Fields> => {
    const { result, text } = await upstream.request(newRequest(method, params), signal);
    if (result) return result;
    const reason = textAt(tryParse(text), "error", "message");
    throw new UserError(`Papaya refused: ${reason}`, { hint: "Check the arguments." });
  };

  const listed: Fields[] = [];
  const late = AbortSignal.timeout(DISCOVERY.timeoutMs);
  let cursor: unknown;
  do {
    const page = await ask("tools/list", { cursor }, late);
    listed.push(...[page.tools].flat().filter(isRecord));
    cursor = page.nextCursor;
  } while (cursor);

  return listed.map(({ name, inputSchema, annotations, ...rest }) => {
    const schema = isRecord(inputSchema) ? inputSchema : {};
    const { workspace_id: takesWorkspace, ...properties } = { ...schema.properties as Fields };
    const required = [schema.required ?? []].flat().filter((key) => key !== "workspace_id");
    return {
      name: String(name),
      listing: () => ({
        ...rest,
        inputSchema: { ...schema, type: "object", properties, required },
        annotations: { readOnlyHint: LOG_READERS.includes(String(name)), ...annotations as Fields },
      } as Listing),
      call: (input, signal) =>
        ask(
          "tools/call",
          { name, arguments: takesWorkspace ? { ...input, workspace_id } : input },
          signal,
        ) as Promise<CallToolResult>,
    };
  });
}
