import type { Command } from "../../command.ts";
import { uninstall } from "./uninstall.ts";
import { update } from "./update.ts";

export const installCommands: readonly Command[] = [update, uninstall];
