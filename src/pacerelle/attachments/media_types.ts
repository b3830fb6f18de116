/**
 * What kind of file something is.
 *
 * @module
 */

import { extname } from "../../lib/paths.ts";

/** Only documents and media: a saved copy takes its extension from here, and must never run. */
const BY_EXTENSION = new Map(Object.entries({
  ".csv": "text/csv",
  ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
  ".gif": "image/gif",
  ".gz": "application/gzip",
  ".heic": "image/heic",
  ".jpeg": "image/jpeg",
  ".jpg": "image/jpeg",
  ".json": "application/json",
  ".log": "text/plain",
  ".m4a": "audio/mp4",
  ".md": "text/markdown",
  ".mov": "video/quicktime",
  ".mp3": "audio/mpeg",
  ".mp4": "video/mp4",
  ".pdf": "application/pdf",
  ".png": "image/png",
  ".pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
  ".txt": "text/plain",
  ".wav": "audio/wav",
  ".webm": "video/webm",
  ".webp": "image/webp",
  ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
  ".zip": "application/zip",
}));

export const UNKNOWN_TYPE = "application/octet-stream";

/** The images that models take, by their first bytes in hex. */
const IMAGE_SIGNATURES = Object.entries({
  "image/png": /^89504e470d0a1a0a/,
  "image/jpeg": /^ffd8ff/,
  "image/gif": /^474946383[79]61/,
  "image/webp": /^52494646.{8}57454250/,
});

export function mediaTypeOf(name: string): string {
  return BY_EXTENSION.get(extname(name).toLowerCase()) ?? UNKNOWN_TYPE;
}

export function safeExtension(name: string): string {
  const extension = extname(name).toLowerCase();
  return BY_EXTENSION.has(extension) ? extension : ".bin";
}

/** The sender's word is not taken for it: a host fails its whole turn on a mislabelled image. */
export function imageTypeOf(bytes: Uint8Array): string | undefined {
  const start = bytes.subarray(0, 12).toHex();
  return IMAGE_SIGNATURES.find(([, signature]) => signature.test(start))?.[0];
}

/** `undefined` unless it is UTF-8 text. */
export function textOf(bytes: Uint8Array): string | undefined {
  try {
    return bytes.includes(0) ? undefined : new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}
