/**
 * Where an agent's state on one gateway lives, and who may use it.
 *
 * @module
 */

import { join } from "pathe";
import { Inbox } from "../inbox/inbox.ts";
import { isUserError, UserError } from "../lib/errors.ts";
import { lock } from "../lib/lock.ts";
import { sha256Hex } from "../lib/text.ts";
import type { Incoming } from "./messages.ts";
import type { Settings } from "./settings.ts";

export interface State extends Disposable {
  inbox: Inbox<Incoming>;
  folder: string;
}

const INBOXES = "inboxes";
/** A host that restarts us may not wait for the old process to end. */
const HANDOVER_MS = 1500;

/** Takes sole ownership, and checks every record: a ratchet cannot be shared or half read. */
export async function openState({ agentId, baseUrl, storeRoot }: Settings): Promise<State> {
  const name = (await sha256Hex(JSON.stringify([agentId, baseUrl]))).slice(0, 32);
  const folder = join(storeRoot, INBOXES, name);
  using opened = new DisposableStack();
  opened.use(
    await lock(`${folder}.lock`, { timeoutMs: HANDOVER_MS }).catch((error) => {
      if (!isUserError(error, "locked")) throw error;
      throw new UserError(`Another pacerelle-mcp is already serving ${agentId} on ${baseUrl}.`, {
        hint: "Close the Pacerelle server in the other host, then start this one again.",
      });
    }),
  );
  const inbox = opened.use(new Inbox<Incoming>(folder));
  inbox.verify();
  const owned = opened.move();
  return { inbox, folder, [Symbol.dispose]: () => owned.dispose() };
}

/**
 * Stops a first start beside files that we did not write. The makers' server keeps its identity in
 * the same folder, in a format of its own, and ours would replace it on the gateway.
 */
export function refuseToReplaceIdentity({ storeRoot, newIdentity }: Settings): void {
  const foreign = Array.from(Deno.readDirSync(storeRoot), ({ name }) => name)
    .find((name) => name !== INBOXES && name !== ".DS_Store");
  if (newIdentity || foreign === undefined) return;
  throw new UserError(
    `${join(storeRoot, foreign)} may be another Pacerelle server's state, whose identity and ` +
      "pending messages cannot be imported.",
    {
      hint: "Finish its pending requests, then start once with --new-identity and compare the " +
        "new verification code in Pacerelle. Its files are left as they are.",
    },
  );
}
