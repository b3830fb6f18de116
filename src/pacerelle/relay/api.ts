/**
 * The gateway's HTTP routes.
 *
 * @module
 */

import * as z from "zod/mini";
import { retryAfterMs, retryDelayMs } from "../../lib/backoff.ts";
import { sleep } from "../../lib/clock.ts";
import { isUserError, UserError } from "../../lib/errors.ts";
import { tryParse } from "../../lib/json.ts";
import { lenient, validItems } from "../../lib/schema.ts";
import { requestBytes } from "../../lib/transport_text.ts";
import { whyUnreachable } from "../../lib/unreachable.ts";
import type { World } from "../../lib/world.ts";
import { type Bytes, toText } from "../crypto/bytes.ts";
import { type KeyEnvelope, keyEnvelope } from "../crypto/groups.ts";
import type { Bundle, OneTimeKey } from "../crypto/prekeys.ts";
import { wireId } from "../messages.ts";
import type { Settings } from "../settings.ts";

type Timing = Pick<World, "clock" | "signal">;

interface Call {
  json?: unknown;
  bytes?: Bytes;
  mostBytes?: number;
  timeoutMs?: number;
  signal?: AbortSignal;
}

const TIMEOUT_MS = 15_000;
const BLOB_TIMEOUT_MS = 300_000;

const uploadedBlob = z.object({ id: wireId, sha256: lenient(wireId) });

/** The gateway, or something on the way to it, answered with a failure. */
export class StatusError extends UserError {
  readonly status: number;
  readonly retryAfterMs: number | undefined;

  constructor(what: string, status: number, retryAfterMs?: number) {
    const passing = status >= 500 || status === 408 || status === 429;
    const wait = retryAfterMs ? `in ${Math.ceil(retryAfterMs / 1000)} s` : "later";
    super(`The gateway answered ${status} to ${what}.`, {
      hint: passing ? `Try again ${wait}.` : "Check in Pacerelle that the agent has access to it.",
    });
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }
}

export function unreachable(address: string, cause: unknown): UserError {
  const { message, hint } = whyUnreachable(address, cause);
  return new UserError(message, { hint });
}

/** Waits before the gateway is tried again after `error`, the last of `failures` in a row. */
export function backOff(
  error: unknown,
  failures: number,
  { clock, signal }: Timing,
): Promise<void> {
  return sleep(
    clock,
    retryDelayMs(error, failures, { firstMs: 500, random: clock.random }),
    signal,
  );
}

function foreignAnswer(): never {
  throw new UserError("The answer did not come from a Pacerelle gateway.", {
    hint: "Check that no captive portal or proxy is in the way.",
  });
}

export class GatewayApi {
  readonly #settings: Settings;
  readonly #world: Timing;

  constructor(settings: Settings, world: Timing) {
    this.#settings = settings;
    this.#world = world;
  }

  async publishBundle(bundle: Bundle): Promise<void> {
    await this.#call("PUT", "/agent/prekey-bundle", { json: bundle });
  }

  async publishOneTimeKeys(keys: OneTimeKey[]): Promise<void> {
    await this.#call("POST", "/agent/one-time-prekeys", { json: { one_time_prekeys: keys } });
  }

  async groupKeys(conversation: string): Promise<KeyEnvelope[]> {
    const query = new URLSearchParams({ conversation_id: conversation });
    const list = tryParse(toText(await this.#call("GET", `/agent/group-keys?${query}`, {})));
    if (!Array.isArray(list)) foreignAnswer();
    return validItems(keyEnvelope, list).filter((item) => item.conversation_id === conversation);
  }

  async uploadBlob(bytes: Bytes, signal: AbortSignal): Promise<z.infer<typeof uploadedBlob>> {
    const call = { bytes, signal, timeoutMs: BLOB_TIMEOUT_MS };
    const answer = await this.#call("POST", "/agent/blobs", call);
    return uploadedBlob.safeParse(tryParse(toText(answer))).data ?? foreignAnswer();
  }

  downloadBlob(id: string, mostBytes: number, signal: AbortSignal): Promise<Bytes> {
    const path = `/agent/blobs/${encodeURIComponent(id.toWellFormed())}`;
    return this.#call("GET", path, { mostBytes, signal, timeoutMs: BLOB_TIMEOUT_MS });
  }

  async #call(method: string, path: string, call: Call): Promise<Bytes> {
    const { baseUrl, token } = this.#settings;
    const { mostBytes, timeoutMs = TIMEOUT_MS, signal = this.#world.signal } = call;
    const { response, bytes } = await requestBytes({
      method,
      url: baseUrl + path,
      headers: {
        authorization: `Bearer ${token}`,
        "content-type": call.bytes ? "application/octet-stream" : "application/json",
      },
      body: call.bytes ?? JSON.stringify(call.json),
      mostBytes,
      timeoutMs,
      // Nothing is heard during an upload.
      silenceMs: call.bytes ? Infinity : TIMEOUT_MS,
      signal,
    }).catch((error) => {
      throw isUserError(error) ? error : unreachable(baseUrl, error);
    });
    const { ok, status, headers } = response;
    if (!ok) {
      const asked = retryAfterMs(headers, this.#world.clock.now());
      throw new StatusError(`${method} ${path}`, status, asked);
    }
    return headers.get("content-type")?.startsWith("text/html") ? foreignAnswer() : bytes;
  }
}
