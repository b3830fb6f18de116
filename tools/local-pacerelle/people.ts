/**
 * The other end of a conversation with the agent: one device of a simulated person, or a group.
 *
 * @module
 */

import { until } from "../machine.ts";
import { type Cipher, cryptFile, LibsignalCipher, SharedKey, textOf, utf8 } from "./cipher.ts";
import type { Frame, LocalPacerelle } from "./gateway.ts";

export interface PersonOptions {
  user?: string;
  conversation?: string;
  /** `null` for frames that name no device. */
  device?: string | null;
  cipher?: Cipher;
  /** Wraps each message with this archive key. */
  archiveKey?: SharedKey;
  /** Whether `cipher` already has a session. */
  started?: boolean;
}

export interface SharedFile {
  name: string;
  mime: string;
  bytes: Uint8Array<ArrayBuffer>;
}

/** Text, or an object that is sent as JSON. */
type Content = string | object;

const asText = (content: Content): string =>
  typeof content === "string" ? content : JSON.stringify(content);

export class Person {
  readonly user: string;
  readonly conversation: string;
  device: string | undefined;
  readonly #gateway: LocalPacerelle;
  readonly #cipher: Cipher;
  readonly #archiveKey: SharedKey | undefined;
  #started: Promise<void> | undefined;
  readonly #heard = new Set<string>();

  constructor(gateway: LocalPacerelle, options: PersonOptions = {}) {
    const { user = "user_a", conversation = "conversation_a", device = "laptop" } = options;
    this.user = user;
    this.conversation = conversation;
    this.device = device ?? undefined;
    this.#gateway = gateway;
    this.#cipher = options.cipher ?? new LibsignalCipher();
    this.#archiveKey = options.archiveKey;
    if (options.started) this.#started = Promise.resolve();
  }

  async encrypt(content: Content): Promise<string> {
    await (this.#started ??= this.#cipher.start(this.#gateway.takeBundle()));
    return await this.#cipher.encrypt(asText(content));
  }

  frame(payload_b64: string, fields: Partial<Frame> = {}): Frame {
    return {
      type: "MSG",
      id: crypto.randomUUID(),
      from: this.user,
      from_device_id: this.device,
      conversation_id: this.conversation,
      encrypted: true,
      payload_b64,
      ...fields,
    };
  }

  /** An encrypted frame that has not been delivered. */
  async write(content: Content, fields?: Partial<Frame>): Promise<Frame> {
    const key = this.#archiveKey;
    const wrapped = key && {
      type: "pacerelle.delivery",
      v: 1,
      body: asText(content),
      history_key: { key_id: key.id, epoch: 1, raw_key_b64: key.base64 },
    };
    return this.frame(await this.encrypt(wrapped ?? content), fields);
  }

  async say(content: Content, fields?: Partial<Frame>): Promise<Frame> {
    return this.#gateway.deliver(await this.write(content, fields));
  }

  /** Uploads `files`, and sends a message that has them attached. */
  async share(text: string, ...files: SharedFile[]): Promise<Frame> {
    const random = (length: number): string =>
      crypto.getRandomValues(new Uint8Array(length)).toBase64();
    const inside = await Promise.all(files.map(async ({ bytes, ...about }) => {
      const secrets = { key_b64: random(32), iv_b64: random(12) };
      const ids = { id: crypto.randomUUID(), blob_id: crypto.randomUUID() };
      this.#gateway.blobs.set(ids.blob_id, await cryptFile("encrypt", secrets, bytes));
      return { ...ids, ...secrets, ...about, size: bytes.length };
    }));
    const hidden = { name: "attachment", mime: "application/octet-stream" };
    const attachments = inside.map(({ id, blob_id, size }) => ({ id, ...hidden, size, blob_id }));
    return await this.say({ kind: "chat.message", text, attachments: inside }, { attachments });
  }

  /** The files attached to a reply whose content is `text`. */
  filesIn({ text }: { text: string }): Promise<SharedFile[]> {
    type Item = Omit<SharedFile, "bytes"> & Record<"blob_id" | "key_b64" | "iv_b64", string>;
    return Promise.all((JSON.parse(text).attachments as Item[]).map(async (item) => ({
      name: item.name,
      mime: item.mime,
      bytes: await cryptFile("decrypt", item, this.#gateway.blobs.get(item.blob_id)!),
    })));
  }

  sayInPlaintext(text: string): Frame {
    return this.#gateway.deliver(this.frame(utf8(text).toBase64(), { encrypted: false }));
  }

  /** The agent's frames to this device that `hear` has not returned yet. */
  get unheard(): Frame[] {
    return this.#gateway.sent.filter(({ id, to, conversation_id, to_device_id }) =>
      !this.#heard.has(id) && to === this.user && conversation_id === this.conversation &&
      to_device_id === this.device
    );
  }

  /** Waits for the next reply, and decrypts it. */
  async hear(): Promise<Frame & { text: string }> {
    const frame = await until(() => this.unheard[0], `a reply to ${this.user}`);
    this.#heard.add(frame.id);
    return { ...frame, text: await this.#cipher.decrypt(frame.payload_b64) };
  }

  /** What the person's other devices would read of a reply. */
  readArchive({ id, history_record: record }: Frame): Promise<string> {
    const ids = [
      this.conversation,
      id,
      this.#gateway.agentId,
      "agent",
      record!.key_id,
      record!.epoch,
    ];
    return this.#archiveKey!.open(record!, `pacerelle:conversation-history:v1:${ids.join(":")}`);
  }
}

/** The group of `member`'s conversation, whose keys that member hands out. */
export class Group {
  readonly #gateway: LocalPacerelle;
  readonly #member: Person;
  readonly #target: string;
  readonly #keys: SharedKey[] = [];
  #heard = 0;

  constructor(gateway: LocalPacerelle, member: Person) {
    this.#gateway = gateway;
    this.#member = member;
    this.#target = `group:${member.conversation}`;
  }

  #nameOf(epoch: number): { conversation_id: string; key_id: string; epoch: number } {
    return { conversation_id: this.#member.conversation, key_id: this.#keys[epoch - 1]!.id, epoch };
  }

  #contextOf(epoch: number): string {
    return `pacerelle:group-message:v1:${Object.values(this.#nameOf(epoch)).join(":")}`;
  }

  /** Starts the next epoch, and leaves its key for the agent at the gateway. */
  async rotate(): Promise<void> {
    const key = new SharedKey();
    const name = this.#nameOf(this.#keys.push(key));
    const type = "pacerelle.group.sender_key";
    const content = { type, v: 1, alg: "AES-256-GCM", ...name, raw_key_b64: key.base64 };
    this.#gateway.groupKeys.push({
      ...name,
      sender_id: this.#member.user,
      sender_device_id: this.#member.device,
      envelope_b64: await this.#member.encrypt(content),
    });
  }

  async say(content: Content, fields?: Partial<Frame>): Promise<Frame> {
    const epoch = this.#keys.length;
    const message = {
      type: "pacerelle.group.message",
      v: 1,
      alg: "AES-256-GCM",
      ...this.#nameOf(epoch),
      ...await this.#keys.at(-1)!.seal(asText(content), this.#contextOf(epoch)),
    };
    const payload = utf8(JSON.stringify(message)).toBase64();
    return this.#gateway.deliver(this.#member.frame(payload, { to: this.#target, ...fields }));
  }

  async hear(): Promise<Frame & { text: string; epoch: number }> {
    const next = (): Frame | undefined =>
      this.#gateway.sent.filter(({ to }) => to === this.#target)[this.#heard];
    const frame = await until(next, "a reply to the group");
    this.#heard++;
    const message = JSON.parse(textOf(Uint8Array.fromBase64(frame.payload_b64)));
    const { epoch } = message;
    return {
      ...frame,
      epoch,
      text: await this.#keys[epoch - 1]!.open(message, this.#contextOf(epoch)),
    };
  }
}
