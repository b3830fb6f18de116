import type { Command } from "../../command.ts";
import { mcpDoctor } from "./doctor.ts";
import { listAgents } from "./list_agents.ts";
import { personaPrompt } from "./persona_prompt.ts";
import { printConfig } from "./print_config.ts";
import { serve } from "./serve.ts";

export const subsetCommands: readonly Command[] = [
  serve,
  printConfig,
  listAgents,
  personaPrompt,
  mcpDoctor,
];
