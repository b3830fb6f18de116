import type { Command } from "../../command.ts";

export const accountCommands: readonly Command[] = [];
