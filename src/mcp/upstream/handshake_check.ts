/**
 * Tries the hosted server's handshake as a host would, for `doctor`.
 *
 * @module
 */

import { isUserError } from "../../lib/errors.ts";
import { VERSION } from "../../lib/self.ts";
import { type Fields, parseMessage, type Request } from "../relay/message.ts";
import type { HostedOptions } from "./hosted_session.ts";
import { Upstream } from "./upstream.ts";

const REVISIONS = { handshake: "2025-11-25", sessionless: "2026-07-28" };
const CLOSING_MS = 1000;

/** The revision of MCP that the server agrees to. Throws why there is none. */
export async function agreedRevision(
  options: Pick<HostedOptions, "apiUrl" | "credentials" | "clock">,
): Promise<string> {
  const ask = async (method: string, params: Fields): Promise<Fields | undefined> => {
    const firstRequest = parseMessage(JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }));
    const upstream = new Upstream(firstRequest as Request, {
      ...options,
      deliver() {},
      room: () => undefined,
    });
    try {
      return (await upstream.handshake()).result;
    } finally {
      await upstream.close(AbortSignal.timeout(CLOSING_MS)).catch(() => {});
    }
  };
  try {
    const clientInfo = { name: "papaya-agent", version: VERSION };
    const params = { protocolVersion: REVISIONS.handshake, capabilities: {}, clientInfo };
    return String((await ask("initialize", params))?.protocolVersion);
  } catch (error) {
    const _meta = {
      "io.modelcontextprotocol/protocolVersion": REVISIONS.sessionless,
      "io.modelcontextprotocol/clientCapabilities": {},
    };
    const found = isUserError(error, "handshake_refused") &&
      await ask("server/discover", { _meta }).catch(() => undefined);
    if (!found) throw error;
    return REVISIONS.sessionless;
  }
}
