/**
 * The tools that send a reply.
 *
 * @module
 */

import * as z from "zod/mini";
import { someText } from "../../lib/schema.ts";
import { defineTool, described, optional } from "../../lib/tool.ts";
import type { Agent } from "../agent.ts";
import { MOST_FILE_MIB, readToSend, upload } from "../attachments/transfer.ts";
import { toolError } from "../errors.ts";
import { type Outgoing, wireId } from "../messages.ts";
import { prepareWidget, WIDGET_KINDS } from "../widgets.ts";
import type { Json } from "./results.ts";
import { type InboxTool, json, SENDS } from "./tool.ts";

const MOST_CHARACTERS = 1_000_000;

const target = {
  sourceMessageId: optional(wireId, "The id of the request being answered. Prefer this."),
  conversationId: optional(wireId, "Needed only without sourceMessageId"),
  to: optional(wireId, "A user id or group:<conversation id>; only without sourceMessageId"),
};
const label = someText.check(z.maxLength(512));

function withinLimit(text: string): string {
  if (text.length <= MOST_CHARACTERS) return text;
  throw toolError(`It is longer than ${MOST_CHARACTERS} characters.`, "Send it in parts.");
}

function outcome({ local_id, conversation_id, to, delivery_status }: Outgoing): Json {
  if (delivery_status === "submitted") {
    return { ok: true, local_id, conversation_id, to, delivery_status };
  }
  throw toolError(
    `The connection failed during the send, so the delivery of ${local_id} is unknown.`,
    "Find out whether it arrived before you repeat anything that matters, then call dismiss_send.",
  );
}

export function sendTools({ sender, targets, api, store, identity, world }: Agent): InboxTool[] {
  return [
    defineTool({
      name: "send_message",
      description: 'Sends a reply. "submitted" means that it reached the gateway, not that it ' +
        "was read. It does not mark the request processed.",
      input: {
        text: someText,
        ...target,
        replyToMessageId: optional(wireId, "The message to quote; by default the source"),
      },
      annotations: SENDS,
      async run(input, signal) {
        const text = withinLimit(input.text);
        return json(outcome(await sender.send(targets.resolve(input), { text }, signal)));
      },
    }),

    defineTool({
      name: "send_widget",
      description: "Sends a widget.standard v1 widget. Its answer arrives as a message whose " +
        "widget_response.ref is the widget_id.",
      input: {
        widgetJson: described(
          z.union([z.string(), z.record(z.string(), z.unknown())]),
          `{kind, spec: {title, body?, …}, id?, expires_at?, response_mode?}. kind is one of ` +
            `${WIDGET_KINDS.join(", ")}. A choice's spec has options: [{id, label}], and a ` +
            `form's has fields: [{name, label, type, required?}]. To change a widget already ` +
            `sent, give {type: "widget.update", ref, patch: {spec}}.`,
        ),
        ...target,
      },
      annotations: SENDS,
      async run(input, signal) {
        const widget = prepareWidget(input.widgetJson);
        const text = withinLimit(JSON.stringify(widget));
        const reply = await sender.send(targets.resolve(input), { text }, signal);
        return json({ ...outcome(reply), widget_id: widget.id, kind: widget.kind });
      },
    }),

    defineTool({
      name: "send_file",
      description: `Sends a file of up to ${MOST_FILE_MIB} MiB from this machine. Send only ` +
        "what your user would let the recipient have. Hidden files are refused.",
      input: {
        path: described(someText.check(z.maxLength(4096)), "An absolute path"),
        text: optional(z.string(), "A message to go with it"),
        name: optional(label, "By default the file's own"),
        mime: optional(label, "By default from the name's extension"),
        ...target,
      },
      annotations: SENDS,
      async run(input, signal) {
        if (!identity) throw toolError("Files are always encrypted.", "Restart without --no-e2ee.");
        const text = withinLimit(input.text ?? "");
        const recipient = targets.resolve(input);
        const { bytes, name } = readToSend(input.path, store, world.cwd);
        const file = await upload(
          api,
          { bytes, name: input.name ?? name, mime: input.mime },
          signal,
        );
        const reply = await sender.send(recipient, { text, file }, signal);
        return json({ ...outcome(reply), ...file.metadata });
      },
    }),
  ];
}
