import type { Command } from "../../command.ts";
import { triggerClear, triggerList, triggerSet } from "./trigger.ts";
import { webhookClear, webhookSet } from "./webhook.ts";

export const deliveryCommands: readonly Command[] = [
  webhookSet,
  webhookClear,
  triggerSet,
  triggerList,
  triggerClear,
];
