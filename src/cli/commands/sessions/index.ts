import type { Command } from "../../command.ts";
import { context } from "./context.ts";
import { passthrough } from "./passthrough.ts";

export const sessionCommands: readonly Command[] = [passthrough, context];
