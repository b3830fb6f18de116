import type { Command } from "../../command.ts";

export const subsetCommands: readonly Command[] = [];
