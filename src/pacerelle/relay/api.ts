/**
 * The gateway's HTTP routes. Each call has a deadline, and the token never follows a redirect.
 *
 * @module
 */

import { UserError } from "../../lib/errors.ts";
import { tryParse } from "../../lib/json.ts";
import { whyUnreachable } from "../../lib/unreachable.ts";
import { validItems } from "../content.ts";
import { type KeyEnvelope, keyEnvelope } from "../crypto/groups.ts";
import type { OneTimeKey } from "../crypto/own_keys.ts";
import type { Settings } from "../settings.ts";

const TIMEOUT_MS = 15_000;

export function gatewayRefused(what: string, status: number): UserError {
  if (status !== 401 && status !== 403) {
    return new UserError(`The gateway answered ${status} to ${what}.`, {
      hint: "Try again later.",
    });
  }
  return new UserError("The gateway rejected the agent's token.", {
    hint: "Copy the token from Pacerelle into PACERELLE_AGENT_TOKEN, and restart this server.",
    code: "token_rejected",
  });
}

export function gatewayUnreachable(address: string, cause: unknown): UserError {
  const { message, hint } = whyUnreachable(address, cause);
  return new UserError(message, { hint });
}

export class GatewayApi {
  readonly #settings: Settings;
  readonly #signal: AbortSignal;

  constructor(settings: Settings, signal: AbortSignal) {
    this.#settings = settings;
    this.#signal = signal;
  }

  async publishBundle(bundle: unknown): Promise<void> {
    await this.#call("PUT", "/agent/prekey-bundle", bundle);
  }

  async publishOneTimeKeys(keys: OneTimeKey[]): Promise<void> {
    await this.#call("POST", "/agent/one-time-prekeys", { one_time_prekeys: keys });
  }

  async groupKeys(conversation: string): Promise<KeyEnvelope[]> {
    const query = new URLSearchParams({ conversation_id: conversation });
    const list = tryParse(await this.#call("GET", `/agent/group-keys?${query}`));
    if (!Array.isArray(list)) {
      throw new UserError("The gateway's answer is not a list of group keys.", {
        hint: "Check that no captive portal is in the way.",
      });
    }
    return validItems(keyEnvelope, list).filter((item) => item.conversation_id === conversation);
  }

  async #call(method: string, path: string, body?: unknown): Promise<string> {
    const { baseUrl, token } = this.#settings;
    const unreachable = (error: unknown): never => {
      throw gatewayUnreachable(baseUrl, error);
    };
    const response = await fetch(baseUrl + path, {
      method,
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: JSON.stringify(body),
      redirect: "manual",
      signal: AbortSignal.any([this.#signal, AbortSignal.timeout(TIMEOUT_MS)]),
    }).catch(unreachable);
    const text = await response.text().catch(unreachable);
    if (!response.ok) throw gatewayRefused(`${method} ${path}`, response.status);
    return text;
  }
}
