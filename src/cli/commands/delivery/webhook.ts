import { apiOf, type Connection } from "../../../agent/connection.ts";
import { DeliveryApi } from "../../../papaya/delivery_api.ts";
import { tooOld } from "../../../signin/triggers.ts";
import { defineCommand } from "../../command.ts";
import { connectionFor, deliveryFlags, httpsUrl } from "./target.ts";

function deliveryOf(connection: Connection): DeliveryApi {
  return new DeliveryApi(apiOf(connection).http, connection.workspaceId);
}

export const webhookSet = defineCommand({
  name: "webhook set",
  summary: "Have Papaya post this connection's events to a URL",
  details: "Requests are signed as Standard Webhooks. The secret is shown once, and not stored.",
  examples: ["webhook set https://example.com/papaya"],
  operands: "URL",
  flags: deliveryFlags,

  async run({ agent, json }, world, [given]) {
    const url = httpsUrl(given);
    const connection = connectionFor(agent, world);
    const secret = `whsec_${crypto.getRandomValues(new Uint8Array(32)).toBase64()}`;
    if (!await deliveryOf(connection).push("webhook", url, secret)) {
      await deliveryOf(connection).stopPushing();
      throw tooOld("signed webhooks");
    }
    world.stdout.lines(
      json ? [JSON.stringify({ url, secret, connection_id: connection.id })] : [
        `Papaya now posts the events of @${connection.agent.ref} to ${url}`,
        "Verify them with a Standard Webhooks library and this secret, shown only now:",
        `  ${secret}`,
      ],
    );
  },
});

export const webhookClear = defineCommand({
  name: "webhook clear",
  summary: "Stop posting this connection's events",
  examples: ["webhook clear"],
  flags: deliveryFlags,

  async run({ agent, json }, world) {
    const connection = connectionFor(agent, world);
    const has_delivery_secret = await deliveryOf(connection).stopPushing();
    world.stdout.line(
      json
        ? JSON.stringify({ connection_id: connection.id, has_delivery_secret })
        : `Papaya no longer posts the events of @${connection.agent.ref}.`,
    );
  },
});
