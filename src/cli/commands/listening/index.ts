import type { Command } from "../../command.ts";

export const listeningCommands: readonly Command[] = [];
