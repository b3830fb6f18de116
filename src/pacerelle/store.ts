/**
 * Where an agent's state on one gateway lives, and who may use it.
 *
 * ```text
 * inboxes/NAME/       the inbox and its key: what a backup holds
 * inboxes/NAME.json   what must not go back in time with a backup
 * inboxes/NAME.files/ decrypted attachments
 * ```
 *
 * @module
 */

import * as z from "zod/mini";
import { Inbox } from "../inbox/inbox.ts";
import { isUserError, UserError } from "../lib/errors.ts";
import { exists, filesIn, readText, writeAtomic } from "../lib/files.ts";
import { tryParse } from "../lib/json.ts";
import { lock } from "../lib/lock.ts";
import { basename, join, realPath } from "../lib/paths.ts";
import { digest } from "./crypto/bytes.ts";
import type { Incoming } from "./messages.ts";
import type { Settings } from "./settings.ts";

const INBOXES = "inboxes";
/** A host that restarts us may not wait for the old process to end. */
const HANDOVER_MS = 1500;

const metadataSchema = z.object({
  starts: z.int(),
  /** Of the token that this store's identity was last published with. */
  token_hash: z.optional(z.string()),
});

type Metadata = z.infer<typeof metadataSchema>;

function readMetadata(folder: string): Metadata | undefined {
  return metadataSchema.safeParse(tryParse(readText(`${folder}.json`) ?? "")).data;
}

function writeMetadata(folder: string, metadata: Metadata): void {
  writeAtomic(`${folder}.json`, JSON.stringify(metadata), { durable: false });
}

const tokenHash = (folder: string, token: string): string => digest(basename(folder) + token);

export class Store implements Disposable {
  readonly inbox: Inbox<Incoming>;
  readonly root: string;
  readonly folder: string;
  readonly attachments: string;
  readonly #settings: Settings;
  readonly #metadata: Metadata;
  readonly #resources: DisposableStack;

  /** Takes sole ownership, since a ratchet cannot be shared. */
  static async open(settings: Settings): Promise<Store> {
    const { agentId, baseUrl, storeRoot } = settings;
    const name = digest(JSON.stringify([agentId, baseUrl])).slice(0, 32);
    using resources = new DisposableStack();
    const path = join(storeRoot, INBOXES, `${name}.lock`);
    resources.use(
      await lock(path, { timeoutMs: HANDOVER_MS }).catch((error) => {
        if (!isUserError(error, "locked")) throw error;
        throw new UserError(`Another pacerelle-mcp is already serving ${agentId} on ${baseUrl}.`, {
          hint: "Close the Pacerelle server in the other host, then start this one again.",
        });
      }),
    );
    return new Store(settings, name, resources);
  }

  private constructor(settings: Settings, name: string, resources: DisposableStack) {
    this.#settings = settings;
    this.root = realPath(settings.storeRoot);
    this.folder = join(this.root, INBOXES, name);
    this.attachments = `${this.folder}.files`;
    this.#metadata = readMetadata(this.folder) ?? { starts: 0 };
    // A folder with no metadata would pass for an older one, whose token is unknown.
    if (!exists(this.folder)) writeMetadata(this.folder, this.#metadata);
    this.inbox = resources.use(new Inbox<Incoming>(this.folder));
    this.inbox.check();
    this.#resources = resources.move();
  }

  get #savedStarts(): number {
    return this.inbox.records<number>("store").get("starts") ?? 0;
  }

  /** Whether the inbox is a copy from before the last start. */
  get wasRestored(): boolean {
    return this.#savedStarts < this.#metadata.starts;
  }

  /** Call it once any restore has been dealt with, and before anything is published. */
  recordStart(): void {
    const { token } = this.#settings;
    const starts = Math.max(this.#savedStarts, this.#metadata.starts) + 1;
    this.inbox.records<number>("store").set("starts", starts);
    writeMetadata(this.folder, { starts, token_hash: tokenHash(this.folder, token) });
  }

  /**
   * The gateway knows an agent by its token alone, and publishes whichever identity comes with it.
   * So this throws if ours could replace another, unless `--new-identity` allows that.
   */
  guardPublishedIdentity(hasIdentity: boolean): void {
    const reason = !this.#settings.newIdentity && this.#otherIdentity(hasIdentity);
    if (!reason) return;
    throw new UserError(reason.message, {
      hint: `${reason.hint} To replace that identity, start once with --new-identity and compare ` +
        "the new verification code in Pacerelle.",
    });
  }

  #otherIdentity(hasIdentity: boolean): { message: string; hint: string } | undefined {
    const { token, agentId, baseUrl } = this.#settings;
    const { token_hash: ours } = this.#metadata;
    if (hasIdentity && ours === tokenHash(this.folder, token)) return;
    if (!hasIdentity && (ours || this.inbox.records("keys").countSetAside())) {
      const message = `The identity of ${agentId} in ${this.folder} is lost or damaged.`;
      return { message, hint: "Restore that folder from a backup." };
    }
    const other = filesIn(join(this.root, INBOXES)).find((folder) => {
      if (folder === this.folder || !/^[0-9a-f]{32}$/.test(basename(folder))) return false;
      const theirs = readMetadata(folder);
      return theirs ? theirs.token_hash === tokenHash(folder, token) : !hasIdentity;
    });
    if (other) {
      const message = `This token may already have an identity, in ${other}.`;
      return { message, hint: `Check that it belongs to the agent ${agentId} on ${baseUrl}.` };
    }
    // The makers' server keeps its identity in the same root, in a format of its own.
    const foreign = filesIn(this.root)
      .find((path) => ![INBOXES, ".DS_Store"].includes(basename(path)));
    if (hasIdentity || !foreign) return;
    return {
      message: `${foreign} may be another Pacerelle server's state, whose identity and pending ` +
        "messages cannot be imported.",
      hint: "Finish its pending requests first.",
    };
  }

  [Symbol.dispose](): void {
    this.#resources.dispose();
  }
}
