/**
 * Which identity keys belong to which person.
 *
 * The first key seen for a user is trusted. The gateway chooses the conversation and device that a
 * frame names, so any other key in that user's name is unverified until `--trust`, wherever it comes.
 *
 * @module
 */

import type { Inbox } from "../../inbox/inbox.ts";
import type { Records } from "../../inbox/records.ts";
import { type Clock, timestamp } from "../../lib/clock.ts";
import { usageError } from "../../lib/errors.ts";
import type { Peer, PeerKey } from "../messages.ts";
import type { KeyDecision } from "../settings.ts";

/** A replaced key was trusted until its owner changed it. That, like distrust, is final. */
type TrustLevel = "trusted" | "replaced" | "distrusted" | "unverified";

/** One user's keys, by verification code. */
type KnownKeys = Record<string, TrustLevel>;

/** A key that awaits the user's verdict. */
export interface IdentityChange extends PeerKey {
  conversation_id: string;
  device_id?: string;
  /** The key that the same device used before. A new device has none. */
  replaces?: string;
  seen_at: string;
}

/** The gateway's word that someone's key has changed. It names no key, and decides nothing. */
type Notice = Pick<IdentityChange, "peer" | "seen_at">;

const MOST_CHANGES_EACH = 20;
const NOTICES_KEPT = 20;
const NOTICE_SHOWN_MS = 7 * 86_400_000;

export class Trust {
  readonly #inbox: Pick<Inbox<unknown>, "transaction">;
  readonly #clock: Clock;
  readonly #log: (text: string) => void;
  /** Each of these is by user. */
  readonly #known: Records<KnownKeys>;
  readonly #changes: Records<IdentityChange[]>;
  readonly #notices: Records<Notice>;

  constructor(
    inbox: Pick<Inbox<unknown>, "records" | "transaction">,
    clock: Clock,
    log: (text: string) => void,
  ) {
    this.#inbox = inbox;
    this.#clock = clock;
    this.#log = log;
    this.#known = inbox.records("known keys", { cached: true });
    this.#changes = inbox.records("key changes");
    this.#notices = inbox.records("identity notices");
  }

  levelOf({ peer, verification_code: code }: PeerKey): TrustLevel {
    return this.#known.get(peer)?.[code] ?? "unverified";
  }

  /** `key`, unless it is or once was its user's own. */
  ifUnverified(key: PeerKey | undefined): PeerKey | undefined {
    return key && ["unverified", "distrusted"].includes(this.levelOf(key)) ? key : undefined;
  }

  /** Notes the key that a message was just decrypted with, and says whether it may be read. */
  admit(peer: Peer, code: string): boolean {
    const known = this.#known.get(peer.user);
    if (known?.[code]) return known[code] === "trusted";
    // A damaged record may have been this user's.
    if (known || this.#known.countSetAside()) this.noteChange(peer, code);
    else this.setTrusted(peer.user, [code]);
    return true;
  }

  setTrusted(user: string, codes: string[]): void {
    this.#known.set(user, Object.fromEntries(codes.map((code) => [code, "trusted"])));
  }

  noteChange({ user, conversation, device }: Peer, code: string, replaces?: string): void {
    if (this.levelOf({ peer: user, verification_code: code }) !== "unverified") return;
    const changes = this.#changes.get(user) ?? [];
    const listed = (each: IdentityChange): boolean =>
      each.verification_code === code && (replaces === undefined || each.replaces === replaces);
    if (changes.some(listed)) return;
    changes.push({
      peer: user,
      conversation_id: conversation,
      device_id: device,
      verification_code: code,
      replaces,
      seen_at: timestamp(this.#clock.now()),
    });
    // A flood of other keys must not lift the block on replies to a trusted one.
    const known = this.#known.get(user);
    const evicted = changes.findIndex(({ replaces = "" }, at) =>
      known?.[replaces] !== "trusted" ||
      changes.findLastIndex((it) => it.replaces === replaces) > at
    );
    if (changes.length > MOST_CHANGES_EACH && evicted >= 0) changes.splice(evicted, 1);
    this.#changes.set(user, changes);
    this.#log(`A key that is not verified wrote as ${user}. Its code is ${code}.`);
  }

  /** The change that puts `key` in doubt. */
  successorOf(key: PeerKey): IdentityChange | undefined {
    return this.#changes.get(key.peer)?.findLast((each) => each.replaces === key.verification_code);
  }

  noteNotice(peer: string): void {
    this.#log(`The gateway says that the identity of ${peer} has changed.`);
    this.#notices.set(peer, { peer, seen_at: timestamp(this.#clock.now()) });
    this.#notices.keepNewest(NOTICES_KEPT);
  }

  /** Oldest first. */
  changes(): (IdentityChange | Notice)[] {
    const since = timestamp(this.#clock.now() - NOTICE_SHOWN_MS);
    const notices = this.#notices.values().filter(({ seen_at }) => seen_at > since);
    return [...this.#changes.values().flat(), ...notices]
      .sort((a, b) => Date.parse(a.seen_at) - Date.parse(b.seen_at));
  }

  /** A flag stays in a host's configuration, so a code that was once decided applies to no one new. */
  decide({ verdict, code, user }: KeyDecision): void {
    const decided = this.#known.entries().filter(([, known]) => known[code]);
    const listed = this.#changes.entries()
      .filter(([, changes]) => changes.some((each) => each.verification_code === code));
    const users = user ? [user] : (decided.length ? decided : listed).map(([name]) => name);
    if (!users.length) return this.#log(`--${verdict} did nothing: no one has used ${code}.`);
    if (users.length > 1 && !decided.length) {
      throw usageError(
        `The key ${code} has been used as ${users.length} different people.`,
        `Say whose it is, from identity_changes: --${verdict} "USER=${code}".`,
      );
    }
    this.#inbox.transaction(() => users.forEach((each) => this.#apply(verdict, each, code)));
  }

  #apply(verdict: KeyDecision["verdict"], user: string, code: string): void {
    const known = { ...this.#known.get(user) };
    // Otherwise a flag from before a reinstall would bring the old key back.
    if (verdict === "trust" && known[code]) return;
    known[code] = `${verdict}ed`;
    const changes = this.#changes.get(user) ?? [];
    for (const { verification_code, replaces } of verdict === "trust" ? changes : []) {
      if (verification_code !== code || !replaces || known[replaces] === "replaced") continue;
      known[replaces] = known[replaces] === "trusted" ? "replaced" : "distrusted";
    }
    this.#known.set(user, known);
    const open = changes.filter((each) => !known[each.verification_code]);
    if (open.length) this.#changes.set(user, open);
    else this.#changes.delete(user);
    this.#notices.delete(user);
  }
}
