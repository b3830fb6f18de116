import type { Command } from "../../command.ts";
import { controlCommands } from "./control.ts";
import { handBack } from "./hand_back.ts";
import { jobs, jobsDiff } from "./jobs.ts";
import { listen } from "./listen.ts";
import { logs } from "./logs.ts";
import { status } from "./status.ts";

export const listeningCommands: readonly Command[] = [
  listen,
  status,
  jobs,
  jobsDiff,
  ...controlCommands,
  logs,
  handBack,
];
