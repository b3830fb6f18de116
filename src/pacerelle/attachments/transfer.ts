/**
 * Files to and from the gateway. Each is encrypted under a key of its own, which travels inside
 * the message, so the gateway learns only its size.
 *
 * @module
 */

import { isUserError, messageOf } from "../../lib/errors.ts";
import { IV_BYTES, KEY_BYTES, TAG_BYTES } from "../../lib/gcm.ts";
import { basename, isAbsolute, isInside, realPath, relative } from "../../lib/paths.ts";
import { type Bytes, fromBase64 } from "../crypto/bytes.ts";
import { toolError } from "../errors.ts";
import type { Attachment } from "../messages.ts";
import type { GatewayApi } from "../relay/api.ts";
import { mediaTypeOf, UNKNOWN_TYPE } from "./media_types.ts";

export interface Upload {
  metadata: Pick<Attachment, "name" | "mime" | "size">;
  /** What the gateway sees. */
  inFrame: Attachment;
  inContent: Attachment;
}

export const MOST_FILE_MIB = 25;
const MOST_FILE_BYTES = MOST_FILE_MIB * 2 ** 20;

const tooLarge = (): Error =>
  toolError(`The file is larger than ${MOST_FILE_MIB} MiB.`, "It has to be shared another way.");

async function gcm(
  operation: "encrypt" | "decrypt",
  { key, iv }: { key: Bytes; iv: Bytes },
  bytes: Bytes,
): Promise<Bytes> {
  const imported = await crypto.subtle.importKey("raw", key, "AES-GCM", false, [operation]);
  return new Uint8Array(await crypto.subtle[operation]({ name: "AES-GCM", iv }, imported, bytes));
}

/** GCM's tag checks it against what the sender encrypted, which the gateway's `sha256` cannot. */
export async function download(
  api: GatewayApi,
  { blob_id, key_b64, iv_b64, size }: Attachment,
  signal: AbortSignal,
): Promise<Bytes> {
  const hint = "Ask the sender to send it again.";
  // As a path segment, these two would name another route.
  if (!key_b64 || !iv_b64 || [".", ".."].includes(blob_id)) {
    throw toolError("The attachment came without what is needed to open it.", hint);
  }
  if (size > MOST_FILE_BYTES) throw tooLarge();
  const blob = await api.downloadBlob(blob_id, MOST_FILE_BYTES + TAG_BYTES, signal)
    .catch((error) => Promise.reject(isUserError(error, "too_large") ? tooLarge() : error));
  try {
    return await gcm("decrypt", { key: fromBase64(key_b64), iv: fromBase64(iv_b64) }, blob);
  } catch {
    throw toolError("The gateway's copy is not the file that the sender encrypted.", hint);
  }
}

export async function upload(
  api: GatewayApi,
  file: { bytes: Bytes; name: string; mime?: string },
  signal: AbortSignal,
): Promise<Upload> {
  const { bytes, name, mime = mediaTypeOf(name) } = file;
  const key = crypto.getRandomValues(new Uint8Array(KEY_BYTES));
  const iv = crypto.getRandomValues(new Uint8Array(IV_BYTES));
  const blob = await api.uploadBlob(await gcm("encrypt", { key, iv }, bytes), signal);
  const ids = { id: crypto.randomUUID(), blob_id: blob.id };
  const metadata = { name, mime, size: bytes.length };
  return {
    metadata,
    inFrame: { ...ids, ...metadata, name: "attachment", mime: UNKNOWN_TYPE, sha256: blob.sha256 },
    inContent: { ...ids, ...metadata, key_b64: key.toBase64(), iv_b64: iv.toBase64() },
  };
}

/**
 * Whoever writes to the agent can ask for a file. So nothing leaves from `store`, which holds our
 * keys, but its saved attachments; nor from the hidden files where other programs keep theirs.
 */
export function readToSend(
  path: string,
  store: { root: string; attachments: string },
  cwd: string,
): { bytes: Bytes; name: string } {
  const refuse = (problem: string): Error =>
    toolError(`${path} ${problem}.`, "Give the absolute path of a file to send.");
  if (!isAbsolute(path)) throw refuse("is not an absolute path");
  try {
    const real = realPath(path);
    if (!isInside(real, store.attachments)) {
      if (isInside(real, store.root)) throw refuse("is part of this server's store");
      // A project may itself lie in a hidden folder.
      const project = realPath(cwd);
      if (/(^|\/)\./.test(isInside(real, project) ? relative(project, real) : real)) {
        throw toolError(
          `${path} is hidden, or in a hidden folder, and so may hold credentials.`,
          "If your user wants it sent, have them copy it to an ordinary folder.",
        );
      }
    }
    const { isFile, size } = Deno.statSync(real);
    // The files of /proc, such as our own environment with the token, claim to be empty.
    if (!isFile || size === 0) throw refuse("is empty, or is not a regular file");
    if (size > MOST_FILE_BYTES) throw tooLarge();
    return { bytes: Deno.readFileSync(real), name: basename(path) };
  } catch (error) {
    throw isUserError(error) ? error : refuse(`cannot be read (${messageOf(error).split(":")[0]})`);
  }
}
