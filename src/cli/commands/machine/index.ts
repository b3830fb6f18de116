import type { Command } from "../../command.ts";

export const machineCommands: readonly Command[] = [];
