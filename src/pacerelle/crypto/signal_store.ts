// deno-lint-ignore-file require-await -- libsignal calls these and expects promises.
import * as signal from "@signalapp/libsignal-client";
import { type Bytes, fromBase64, verificationCode } from "./bytes.ts";
import type { KeyTransaction, RecordName } from "./key_store.ts";
import { identityKey, identityOf, oneTimeKey, setOneTimeKey } from "./prekeys.ts";

type Address = signal.ProtocolAddress;

/** libsignal's five stores, for one message. Each address is pinned to the first key seen there. */
export class SignalStore extends signal.IdentityKeyStore
  implements
    signal.SessionStore,
    signal.PreKeyStore,
    signal.SignedPreKeyStore,
    signal.KyberPreKeyStore {
  /** The codes of a key that we turned down, and of the one that it would have replaced. */
  keyChange: { code: string; replaces: string } | undefined;
  startedSession = false;
  readonly #keys: KeyTransaction;
  readonly #mayReplacePinned: (code: string) => boolean;

  constructor(keys: KeyTransaction, mayReplacePinned: (code: string) => boolean) {
    super();
    this.#keys = keys;
    this.#mayReplacePinned = mayReplacePinned;
  }

  #read(name: RecordName): Bytes | undefined {
    const saved = this.#keys.get<string>(name);
    return saved === undefined ? undefined : fromBase64(saved);
  }

  #write(name: RecordName, record: { serialize(): Bytes }): void {
    this.#keys.set(name, record.serialize().toBase64());
  }

  /** The verification code of the key that `address` is pinned to. */
  pinnedCode(address: Address): string | undefined {
    const saved = this.#read(["peer", address.name()]);
    return saved && verificationCode(saved);
  }

  hasSession(address: Address): boolean {
    return this.#keys.get(["session", address.name()]) !== undefined;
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
    return identityKey(this.#keys);
  }

  async getLocalRegistrationId(): Promise<number> {
    return identityOf(this.#keys)!.registrationId;
  }

  async getIdentity(address: Address): Promise<signal.PublicKey | null> {
    const saved = this.#read(["peer", address.name()]);
    return saved ? signal.PublicKey.deserialize(saved) : null;
  }

  /** `undefined` if no key is pinned there. */
  #isPinned(address: Address, key: signal.PublicKey): boolean | undefined {
    const pinned = this.#keys.get<string>(["peer", address.name()]);
    return pinned === undefined ? undefined : pinned === key.serialize().toBase64();
  }

  async isTrustedIdentity(address: Address, key: signal.PublicKey): Promise<boolean> {
    if (this.#isPinned(address, key) !== false) return true;
    const code = verificationCode(key.serialize());
    if (this.#mayReplacePinned(code)) return true;
    this.keyChange = { code, replaces: this.pinnedCode(address)! };
    return false;
  }

  async saveIdentity(address: Address, key: signal.PublicKey): Promise<signal.IdentityChange> {
    const same = this.#isPinned(address, key);
    if (!same) this.#write(["peer", address.name()], key);
    return same === false
      ? signal.IdentityChange.ReplacedExisting
      : signal.IdentityChange.NewOrUnchanged;
  }

  async getPreKey(id: number): Promise<signal.PreKeyRecord> {
    const saved = oneTimeKey(this.#keys, id) ?? unknown("one-time prekey");
    const key = signal.PrivateKey.deserialize(fromBase64(saved));
    return signal.PreKeyRecord.new(id, key.getPublicKey(), key);
  }

  async savePreKey(id: number, record: signal.PreKeyRecord): Promise<void> {
    setOneTimeKey(this.#keys, id, record.privateKey().serialize().toBase64());
  }

  async removePreKey(id: number): Promise<void> {
    setOneTimeKey(this.#keys, id, undefined);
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
    const use: RecordName = ["kyber use", id, signedId, base.serialize().toBase64()];
    if (this.#keys.get(use)) throw new Error("this first message has already started a session");
    this.#keys.set(use, true);
    this.startedSession = true;
  }
}

function unknown(what: string): never {
  throw new Error(`it needs a ${what} that this agent does not have`);
}
