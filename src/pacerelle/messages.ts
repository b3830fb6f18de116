/**
 * What is stored of a message. The field names are those that the tools return.
 *
 * @module
 */

import * as z from "zod/mini";

/** Any id that the gateway or a person chose. */
export const wireId = z.string().check(z.minLength(1), z.maxLength(1024));

export interface Attachment {
  id: string;
  blob_id: string;
  name: string;
  mime: string;
  size: number;
  sha256?: string;
  thumbnail_blob_id?: string;
  width?: number;
  height?: number;
  duration_ms?: number;
  /** With `iv_b64`, opens the blob. Kept, since it is sent only once, but never shown. */
  key_b64?: string;
  iv_b64?: string;
}

export interface Content {
  text: string;
  attachments: Attachment[];
  widget_response: { id: string; ref: string; value?: unknown; cancelled: boolean } | null;
  widget_update: { id: string; ref: string; patch: Record<string, unknown> } | null;
}

export interface Incoming extends Content {
  conversation_id: string;
  from: string;
  from_device_id?: string;
  /** The sender, or the group. */
  reply_target: string;
  encrypted: boolean;
  reply_to_message_id: string | null;
  /** The key behind it, if that was not a trusted one when it came. */
  unverified_key?: PeerKey;
}

export interface Outgoing {
  local_id: string;
  direction: "outgoing";
  conversation_id: string;
  to: string;
  text: string;
  attachments?: Pick<Attachment, "name" | "mime" | "size">[];
  source_message_id?: string;
  recorded_at: string;
  delivery_status: "sending" | "submitted" | "unknown";
  dismissed_at?: string;
}

/** One end of a direct conversation. Each has a Signal session of its own. */
export interface Peer {
  user: string;
  conversation: string;
  device?: string;
}

/** An identity key, and the user in whose name it was used. */
export interface PeerKey {
  peer: string;
  verification_code: string;
}

/** The inbox `kind` of an answer to a widget. */
export const WIDGET_RESPONSE = "widget response";

export function groupTarget(conversation: string): string {
  return `group:${conversation}`;
}

/** A peer's name in the Signal store. JSON keeps two apart whatever their ids contain. */
export function addressName({ user, conversation, device }: Peer): string {
  return JSON.stringify([user, conversation, device]);
}

export function peerAt(addressName: string): Peer {
  const [user, conversation, device] = JSON.parse(addressName);
  return { user, conversation, device: device ?? undefined };
}
