/**
 * Having Papaya deliver a connection's events to an address, in place of our pulling them.
 *
 * @module
 */

import * as z from "zod/mini";
import { unlessMissing } from "./api_error.ts";
import { agentRoute, type Http } from "./http.ts";

const PAYLOADS = { webhook: "events", trigger: "trigger" };
const declared = z.object({ id: z.string(), has_delivery_secret: z.optional(z.unknown()) });

export class DeliveryApi {
  readonly #me: string;

  constructor(private readonly http: Http, workspaceId: string) {
    this.#me = agentRoute(workspaceId);
  }

  /** Whether the server kept the secret. One that predates secrets has still taken the address. */
  push(kind: keyof typeof PAYLOADS, url: string, secret: string): Promise<boolean> {
    return this.#declare({
      runtime_kind: `papaya-${kind}`,
      capabilities: { delivery: "push", delivery_payload: PAYLOADS[kind] },
      delivery_target: url,
      delivery_secret: secret,
    });
  }

  /** Whether the server still has a secret. */
  stopPushing(): Promise<boolean> {
    return this.#declare({
      runtime_kind: "papaya-webhook",
      capabilities: { delivery: "pull", delivery_payload: "doorbell" },
      delivery_secret: "",
    });
  }

  /** False where the server has no such thing. */
  async answerMentions(): Promise<boolean> {
    const schema = z.object({ you: z.optional(z.unknown()) });
    const options = { body: { answers: true }, schema };
    return !!(await unlessMissing(this.http.request("PUT", `${this.#me}/answerer`, options)))?.you;
  }

  async #declare(body: object): Promise<boolean> {
    const answer = await this.http.request("PATCH", `${this.#me}/connection`, {
      body,
      schema: declared,
    });
    return !!answer.has_delivery_secret;
  }
}
