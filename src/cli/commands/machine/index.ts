import type { Command } from "../../command.ts";
import { doctor } from "./doctor.ts";
import { serviceInstall, serviceStatus, serviceUninstall } from "./service.ts";

export const machineCommands: readonly Command[] = [
  serviceInstall,
  serviceStatus,
  serviceUninstall,
  doctor,
];
