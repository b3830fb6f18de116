/**
 * A stand-in Pacerelle gateway for one agent, on loopback.
 *
 * It checks the token and the shape of published keys, hands out each one-time key once, and
 * replays every unacknowledged message on each new socket.
 *
 * @module
 */

import * as z from "zod";

export interface Frame {
  type: "MSG";
  id: string;
  conversation_id: string;
  payload_b64: string;
  encrypted: boolean;
  from?: string;
  from_device_id?: string;
  to?: string;
  to_device_id?: string;
  reply_to_message_id?: string;
  attachments?: unknown[];
  history_record?: { key_id: string; epoch: number; iv_b64: string; ciphertext_b64: string };
}

const bytes = (length: number): z.ZodType<string> =>
  z.base64().refine((text) => Uint8Array.fromBase64(text).length === length);
const keyId = z.int().min(0).max(2 ** 31 - 1);

const bundleSchema = z.strictObject({
  registration_id: z.int().min(0),
  device_id: z.literal(1),
  identity_key: bytes(33),
  signed_prekey_id: keyId,
  signed_prekey_public: bytes(33),
  signed_prekey_signature: bytes(64),
  kyber_prekey_id: keyId,
  kyber_prekey_public: bytes(1569),
  kyber_prekey_signature: bytes(64),
  protocol_features: z.array(z.string()),
});

const oneTimeKeysSchema = z.strictObject({
  one_time_prekeys: z.array(z.strictObject({ prekey_id: keyId, public_key: bytes(33) })),
});

type Published = z.infer<typeof bundleSchema>;

/** What a person needs to start a session. */
export type Bundle = Omit<Published, "protocol_features"> & {
  prekey_id?: number;
  prekey_public?: string;
};

const failure = (status: number, error: string): Response => Response.json({ error }, { status });

export class LocalPacerelle implements AsyncDisposable {
  readonly url: string;
  readonly agentId: string = "agent_local";
  token = `local-${crypto.randomUUID()}`;
  readonly bundles: Published[] = [];
  readonly oneTimeKeys: z.infer<typeof oneTimeKeysSchema>["one_time_prekeys"] = [];
  readonly groupKeys: { conversation_id: string; [field: string]: unknown }[] = [];
  readonly blobs = new Map<string, Uint8Array<ArrayBuffer>>();
  readonly unacknowledged = new Map<string, Frame>();
  readonly acknowledgements: { message_id: string }[] = [];
  /** The messages that the agent has sent. */
  readonly sent: Frame[] = [];
  readonly sockets = new Set<WebSocket>();
  /** A status to answer with in place of a route, such as `GET /agent/group-keys`, or an answer. */
  readonly outages = new Map<string, number | (() => Response)>();
  readonly requests: string[] = [];
  /** Hears each frame from the agent, once it has been recorded. */
  onFrame: ((frame: { type: string }) => void) | undefined;
  onPublished: (() => void) | undefined;
  readonly #server: Deno.HttpServer<Deno.NetAddr>;

  /** With `tls`, a certificate for `localhost`, it also speaks HTTP/2. */
  constructor({ port = 0, tls }: { port?: number; tls?: Deno.TlsCertifiedKeyPem } = {}) {
    const options = { hostname: "127.0.0.1", port, ...tls, onListen() {} };
    this.#server = Deno.serve(options, (request) => this.#serve(request));
    this.url = `${tls ? "https://localhost" : "http://127.0.0.1"}:${this.#server.addr.port}`;
  }

  /** The variables that point `pacerelle-mcp` here. */
  get env(): Record<string, string> {
    return {
      PACERELLE_AGENT_ID: this.agentId,
      PACERELLE_AGENT_TOKEN: this.token,
      PACERELLE_BASE_URL: this.url,
    };
  }

  takeBundle(): Bundle {
    const { protocol_features: _, ...published } = this.bundles.at(-1)!;
    const key = this.oneTimeKeys.shift();
    return { ...published, prekey_id: key?.prekey_id, prekey_public: key?.public_key };
  }

  /** Sends a message now if the agent is there, and keeps it until it is acknowledged. */
  deliver(frame: Frame): Frame {
    this.unacknowledged.set(frame.id, frame);
    this.push(JSON.stringify(frame));
    return frame;
  }

  /** Sends any text, once. */
  push(text: string): void {
    for (const socket of this.sockets) if (socket.readyState === WebSocket.OPEN) socket.send(text);
  }

  hangUp(): void {
    for (const socket of this.sockets) socket.close();
    this.sockets.clear();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.hangUp();
    await this.#server.shutdown();
  }

  async #serve(request: Request): Promise<Response> {
    const { pathname, searchParams } = new URL(request.url);
    const route = `${request.method} ${pathname}`;
    const isSocket = route === "GET /ws/agent";
    this.requests.push(route);
    const given = isSocket
      ? `Bearer ${searchParams.get("token")}`
      : request.headers.get("authorization");
    if (given !== `Bearer ${this.token}`) return failure(401, "invalid token");
    const outage = this.outages.get(route);
    if (outage) return typeof outage === "number" ? failure(outage, "unavailable") : outage();
    if (isSocket) return this.#upgrade(request);
    try {
      return await this.#answer(route, request, searchParams);
    } catch (error) {
      return failure(400, String(error));
    }
  }

  async #answer(route: string, request: Request, query: URLSearchParams): Promise<Response> {
    switch (route) {
      case "PUT /agent/prekey-bundle":
        this.bundles.push(bundleSchema.parse(await request.json()));
        return Response.json({ ok: true });
      case "POST /agent/one-time-prekeys":
        this.oneTimeKeys.push(...oneTimeKeysSchema.parse(await request.json()).one_time_prekeys);
        this.onPublished?.();
        return Response.json({ ok: true });
      case "GET /agent/group-keys":
        return Response.json(
          this.groupKeys.filter((key) => key.conversation_id === query.get("conversation_id")),
        );
      case "POST /agent/blobs": {
        const [id, blob] = [crypto.randomUUID(), await request.bytes()];
        this.blobs.set(id, blob);
        const sha256 = new Uint8Array(await crypto.subtle.digest("SHA-256", blob)).toHex();
        return Response.json({ id, sha256 });
      }
    }
    const blob = this.blobs.get(route.replace("GET /agent/blobs/", ""));
    return blob ? new Response(blob) : failure(404, "not found");
  }

  #upgrade(request: Request): Response {
    const { socket, response } = Deno.upgradeWebSocket(request);
    socket.onopen = () => {
      this.sockets.add(socket);
      for (const frame of this.unacknowledged.values()) socket.send(JSON.stringify(frame));
    };
    socket.onclose = () => this.sockets.delete(socket);
    socket.onmessage = ({ data }) => {
      const frame = JSON.parse(data);
      if (frame.type === "MSG") this.sent.push(frame);
      if (frame.type === "ACK_READ") {
        const message = this.unacknowledged.get(frame.message_id);
        const fits = message?.from === frame.to &&
          message?.conversation_id === frame.conversation_id;
        if (fits) this.unacknowledged.delete(frame.message_id);
        this.acknowledgements.push(frame);
      }
      this.onFrame?.(frame);
    };
    return response;
  }
}
