import type { Command } from "../../command.ts";
import { doctor, hooksDoctor } from "./doctor.ts";
import { runnerConfig } from "./runner_config.ts";
import { serviceInstall, serviceRun, serviceStatus, serviceUninstall } from "./service.ts";

export const machineCommands: readonly Command[] = [
  serviceInstall,
  serviceStatus,
  serviceUninstall,
  serviceRun,
  doctor,
  hooksDoctor,
  runnerConfig,
];
