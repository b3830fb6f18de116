/**
 * Tries the hosted server's handshake as a host would, for `doctor`.
 *
 * @module
 */

import { isUserError } from "../../lib/errors.ts";
import type { Fields } from "../relay/message.ts";
import { ownUpstream, type ServerAccess } from "./own_client.ts";
import type { Upstream } from "./upstream.ts";

const SESSIONLESS_REVISION = "2026-07-28";
const CLOSING_MS = 1000;

/** The revision of MCP that the server agrees to. Throws why there is none. */
export async function agreedRevision(access: ServerAccess): Promise<string> {
  try {
    return String((await handshakeOf(ownUpstream(access)))?.protocolVersion);
  } catch (error) {
    const _meta = {
      "io.modelcontextprotocol/protocolVersion": SESSIONLESS_REVISION,
      "io.modelcontextprotocol/clientCapabilities": {},
    };
    const found = isUserError(error, "handshake_refused") &&
      await handshakeOf(ownUpstream(access, "server/discover", { _meta })).catch(() => undefined);
    if (!found) throw error;
    return SESSIONLESS_REVISION;
  }
}

async function handshakeOf(upstream: Upstream): Promise<Fields | undefined> {
  try {
    return (await upstream.handshake()).result;
  } finally {
    await upstream.close(AbortSignal.timeout(CLOSING_MS)).catch(() => {});
  }
}
