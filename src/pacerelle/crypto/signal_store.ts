// deno-lint-ignore-file require-await -- libsignal calls these and expects promises.
import * as signal from "@signalapp/libsignal-client";
import { type Bytes, digest, fromBase64 } from "./bytes.ts";
import { identityKey, identityOf, oneTimeKey, setOneTimeKey } from "./own_keys.ts";
import type { Draft, Name } from "./vault.ts";

type Address = signal.ProtocolAddress;

/** libsignal's five stores, over a draft. A peer's key is trusted on first use. */
export class SignalStore extends signal.IdentityKeyStore
  implements
    signal.SessionStore,
    signal.PreKeyStore,
    signal.SignedPreKeyStore,
    signal.KyberPreKeyStore {
  /** The key that a known peer has changed to, if we turned one down. */
  untrustedKey: Bytes | undefined;
  startedSession = false;
  readonly #draft: Draft;
  readonly #trustedKeys: readonly string[];

  constructor(draft: Draft, trustedKeys: readonly string[]) {
    super();
    this.#draft = draft;
    this.#trustedKeys = trustedKeys;
  }

  #read(name: Name): Bytes | undefined {
    const saved = this.#draft.get<string>(name);
    return saved === undefined ? undefined : fromBase64(saved);
  }

  #write(name: Name, record: { serialize(): Bytes }): void {
    this.#draft.set(name, record.serialize().toBase64());
  }

  hasSession(address: Address): boolean {
    return this.#draft.get(["session", address.name()]) !== undefined;
  }

  async getSession(address: Address): Promise<signal.SessionRecord | null> {
    const saved = this.#read(["session", address.name()]);
    return saved ? signal.SessionRecord.deserialize(saved) : null;
  }

  async getExistingSessions(addresses: Address[]): Promise<signal.SessionRecord[]> {
    const sessions = await Promise.all(addresses.map((address) => this.getSession(address)));
    return sessions.map((session) => session ?? unknown("session"));
  }

  async saveSession(address: Address, record: signal.SessionRecord): Promise<void> {
    this.#write(["session", address.name()], record);
  }

  async getIdentityKey(): Promise<signal.PrivateKey> {
    return identityKey(this.#draft);
  }

  async getLocalRegistrationId(): Promise<number> {
    return identityOf(this.#draft)!.registrationId;
  }

  async getIdentity(address: Address): Promise<signal.PublicKey | null> {
    const saved = this.#read(["peer", address.name()]);
    return saved ? signal.PublicKey.deserialize(saved) : null;
  }

  async #isChange(address: Address, key: signal.PublicKey): Promise<boolean> {
    return (await this.getIdentity(address))?.equals(key) === false;
  }

  async isTrustedIdentity(address: Address, key: signal.PublicKey): Promise<boolean> {
    if (!await this.#isChange(address, key)) return true;
    if (this.#trustedKeys.includes(digest(key.serialize()))) return true;
    this.untrustedKey = key.serialize();
    return false;
  }

  async saveIdentity(address: Address, key: signal.PublicKey): Promise<signal.IdentityChange> {
    const changed = await this.#isChange(address, key);
    this.#write(["peer", address.name()], key);
    return changed ? signal.IdentityChange.ReplacedExisting : signal.IdentityChange.NewOrUnchanged;
  }

  async getPreKey(id: number): Promise<signal.PreKeyRecord> {
    const saved = oneTimeKey(this.#draft, id) ?? unknown("one-time prekey");
    const key = signal.PrivateKey.deserialize(fromBase64(saved));
    return signal.PreKeyRecord.new(id, key.getPublicKey(), key);
  }

  async savePreKey(id: number, record: signal.PreKeyRecord): Promise<void> {
    setOneTimeKey(this.#draft, id, record.privateKey().serialize().toBase64());
  }

  async removePreKey(id: number): Promise<void> {
    setOneTimeKey(this.#draft, id, undefined);
  }

  async getSignedPreKey(id: number): Promise<signal.SignedPreKeyRecord> {
    const saved = this.#read(["signed prekey", id]) ?? unknown("signed prekey");
    return signal.SignedPreKeyRecord.deserialize(saved);
  }

  async saveSignedPreKey(id: number, record: signal.SignedPreKeyRecord): Promise<void> {
    this.#write(["signed prekey", id], record);
  }

  async getKyberPreKey(id: number): Promise<signal.KyberPreKeyRecord> {
    const saved = this.#read(["kyber prekey", id]) ?? unknown("Kyber prekey");
    return signal.KyberPreKeyRecord.deserialize(saved);
  }

  async saveKyberPreKey(id: number, record: signal.KyberPreKeyRecord): Promise<void> {
    this.#write(["kyber prekey", id], record);
  }

  /** The key outlives its use, so a first message could otherwise be replayed as someone else's. */
  async markKyberPreKeyUsed(id: number, signedId: number, base: signal.PublicKey): Promise<void> {
    const use: Name = ["kyber use", id, signedId, base.serialize().toBase64()];
    if (this.#draft.get(use)) throw new Error("this first message has already started a session");
    this.#draft.set(use, true);
    this.startedSession = true;
  }
}

function unknown(what: string): never {
  throw new Error(`it needs a ${what} that this agent does not have`);
}
