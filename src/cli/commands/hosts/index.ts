import type { Command } from "../../command.ts";
import { hooksDoctor } from "../machine/doctor.ts";
import { harnessConflicts } from "./conflicts.ts";
import { hooksInstall, hooksUninstall } from "./hooks.ts";
import { run } from "./run.ts";

export const hostSetupCommands: readonly Command[] = [
  run,
  hooksInstall,
  hooksUninstall,
  hooksDoctor,
  harnessConflicts,
];
