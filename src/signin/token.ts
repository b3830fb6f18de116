/**
 * Connecting with a token that was made elsewhere, for machines with no browser and for programs.
 *
 * The error codes here appear in `--json` output, so they are stable.
 *
 * @module
 */

import { isUserError, UserError } from "../lib/errors.ts";
import { matching } from "../lib/names.ts";
import { whoami } from "../papaya/agent_api.ts";
import { isApiError } from "../papaya/api_error.ts";
import { UserApi } from "../papaya/user_api.ts";
import {
  connectAsChosen,
  type Connected,
  type ConnectOptions,
  defaultConnectionName,
  httpWith,
  verified,
} from "./connect.ts";
import { saveConnection } from "./connections.ts";
import type { SignInContext } from "./sign_in_context.ts";

const GENERATE_ONE = "Generate a connection token for the agent in the Papaya app.";

/** Verifies a `pagc_` token, and only then stores it as Claude Code's connection. */
export async function connectWithConnectionToken(
  { home, apiUrl, world: { signal } }: SignInContext,
  token: string,
  wantedWorkspace: string | undefined,
): Promise<Connected> {
  const refuse = (message: string, code: string, cause?: unknown): UserError =>
    new UserError(message, { hint: GENERATE_ONE, code, cause });
  const notAConnection = refuse("That is not a connection token.", "not_a_connection_token");
  if (!token) throw refuse("No token was given.", "missing_token");
  // Whatever else was pasted may be another secret, and is not sent anywhere.
  if (!/^pagc_[\w-]+$/.test(token)) throw notAConnection;

  const http = httpWith({ apiUrl, token });
  const { kind, agent, workspace, connection } = await whoami(http, { signal }).catch((cause) => {
    if (!isApiError(cause, 401, 403)) throw cause;
    throw refuse("Papaya rejected that token.", "token_rejected", cause);
  });
  if (kind !== "agent" || !agent?.id || !workspace?.id) throw notAConnection;
  const place = { id: workspace.id, slug: workspace.slug, name: workspace.name };
  if (wantedWorkspace !== undefined && matching([place], wantedWorkspace).length === 0) {
    const message = `That token belongs to ${place.name ?? place.id}, not to "${wantedWorkspace}".`;
    throw refuse(message, "workspace_mismatch");
  }

  const saved = await saveConnection(home, {
    agent: { id: agent.id, workspaceId: place.id, name: agent.name, handle: agent.handle },
    apiUrl,
    id: connection?.id || "default",
    token,
    name: connection?.name || defaultConnectionName("claude"),
    serverTime: http.serverTime,
  }, { harness: "claude" });
  return { ...saved, workspace: place };
}

/** Mints a connection with a person's access token, which is never stored or refreshed. */
export async function connectWithAccessToken(
  context: SignInContext,
  token: string,
  options: ConnectOptions,
): Promise<Connected> {
  const { apiUrl, world: { signal } } = context;
  const refuse = (message: string, code: string, cause?: unknown): UserError =>
    new UserError(message, { hint: "Send a current access token on standard input.", code, cause });
  if (!token) throw refuse("No access token was given.", "missing_access_token");
  if (!/^[!-~]+$/.test(token)) {
    throw refuse("That is not an access token.", "access_token_rejected");
  }

  let connected: Connected;
  try {
    const api = new UserApi(httpWith({ apiUrl, token }), { signal });
    const person = { api, workspaces: await api.workspaces() };
    connected = await connectAsChosen(context, person, { ...options, borrowed: true }) as Connected;
  } catch (error) {
    if (!isApiError(error, 401, 403)) throw error;
    throw refuse("Papaya rejected that access token.", "access_token_rejected", error);
  }
  return await verified(connected, context.world).catch((cause) => {
    if (!isUserError(cause)) throw cause;
    throw new UserError(`The connection was saved, but could not be verified: ${cause.message}`, {
      hint: "Check it with papaya-agent doctor",
      exitCode: 2,
      code: "verification_failed",
      cause,
    });
  });
}
