/**
 * Posts a session's events to a URL, as Standard Webhooks.
 *
 * @module
 */

import { backoffMs } from "../lib/backoff.ts";
import { sleep, timestamp } from "../lib/clock.ts";
import { variable } from "../lib/env.ts";
import { messageOf, usageError, UserError } from "../lib/errors.ts";
import { isLoopback } from "../lib/network.ts";
import { requestText } from "../lib/transport_text.ts";
import type { World } from "../lib/world.ts";
import { textAt } from "../papaya/events.ts";
import type { Delivery } from "./mailbox/delivery.ts";

/** The receiver will never take this event. */
const REFUSED = [410, 413];

export class Forwarder {
  readonly #world: World;
  readonly #url: URL;
  readonly #secret: string | undefined;
  readonly #retries: boolean;
  #failures = 0;

  constructor(world: World, address: string, { retries }: { retries: boolean }) {
    const url = URL.parse(address);
    const isPrivate = url?.protocol === "https:" || (url?.protocol === "http:" && isLoopback(url));
    if (!url || !isPrivate || url.username || url.password) {
      throw usageError(
        "--forward-to needs an https:// address with no credentials, or http:// on this machine.",
        "Give an address such as http://127.0.0.1:8080/papaya.",
      );
    }
    this.#world = world;
    this.#url = url;
    this.#retries = retries;
    this.#secret = variable(world.env, "PAPAYA_WEBHOOK_SECRET");
    if (!this.#secret) {
      world.stderr.line("Events go out unsigned: PAPAYA_WEBHOOK_SECRET is not set.");
    }
  }

  /** Posts the one event of `delivery`. If that fails it stays first in line, after a wait. */
  async forward(delivery: Delivery, data: { event: Record<string, unknown> }): Promise<void> {
    const { clock, signal, stderr } = this.#world;
    const { id } = delivery.items[0]!;
    const eventId = `papaya-${id}`;
    const body = JSON.stringify({
      cursor: id,
      data: { ...data, text: delivery.text },
      eventId,
      name: `papaya.${textAt(data.event, "kind") ?? "event"}`,
      timestamp: textAt(data.event, "occurred_at") ?? timestamp(clock.now()),
    });
    const answer = await this.#post(eventId, body).catch(messageOf);
    const refused = REFUSED.includes(answer as number);
    const over = refused || (typeof answer === "number" && answer < 300);
    delivery.settle(over);
    if (refused) stderr.line(`Event ${id} was refused with ${answer}, and is not sent again.`);
    if (over || signal.aborted) return void (this.#failures = 0);

    // The address may hold a secret of the receiver's, so only its host is named.
    const problem = `${this.#url.host} did not take event ${id} (${answer}).`;
    if (!this.#retries) throw new UserError(problem, { hint: "Run this again, or add --follow." });
    stderr.line(`${problem} Trying again.`);
    await sleep(
      clock,
      backoffMs(++this.#failures, { longestMs: 60_000, random: clock.random }),
      signal,
    );
  }

  async #post(id: string, body: string): Promise<number> {
    const { clock, signal } = this.#world;
    const seconds = String(Math.floor(clock.now() / 1000));
    const headers = {
      "content-type": "application/json",
      "webhook-id": id,
      "webhook-timestamp": seconds,
      ...this.#secret &&
        { "webhook-signature": await signature(this.#secret, `${id}.${seconds}.${body}`) },
    };
    const request = {
      method: "POST",
      url: this.#url.href,
      headers,
      body,
      signal,
      timeoutMs: 10_000,
    };
    return (await requestText(request, { clock })).response.status;
  }
}

async function signature(secret: string, content: string): Promise<string> {
  const encode = (text: string): Uint8Array<ArrayBuffer> => new TextEncoder().encode(text);
  const text = secret.replace(/^whsec_/, "");
  const isBase64 = /^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/.test(text);
  const bytes = isBase64 ? Uint8Array.fromBase64(text) : encode(text);
  const key = await crypto.subtle.importKey(
    "raw",
    bytes,
    { name: "HMAC", hash: "SHA-256" },
    false,
    ["sign"],
  );
  return `v1,${new Uint8Array(await crypto.subtle.sign("HMAC", key, encode(content))).toBase64()}`;
}
