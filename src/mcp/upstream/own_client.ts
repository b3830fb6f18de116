/**
 * Speaking to the hosted server for ourselves, with no host behind us.
 *
 * @module
 */

import { VERSION } from "../../lib/self.ts";
import { type Fields, newRequest } from "../relay/message.ts";
import type { HostedOptions } from "./hosted_session.ts";
import { Upstream } from "./upstream.ts";

export type ServerAccess = Pick<HostedOptions, "apiUrl" | "credentials" | "clock">;

const INITIALIZE = {
  protocolVersion: "2025-11-25",
  capabilities: {},
  clientInfo: { name: "papaya-agent", version: VERSION },
};

/** `method` and `params` are those of its first request. What the server says unasked is dropped. */
export function ownUpstream(
  access: ServerAccess,
  method = "initialize",
  params: Fields = INITIALIZE,
): Upstream {
  return new Upstream(newRequest(method, params), {
    ...access,
    deliver() {},
    room: () => undefined,
  });
}
