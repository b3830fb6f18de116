import { claudeRunner } from "./claude/runner.ts";
import { codexRunner } from "./codex/runner.ts";
import type { Runner } from "./runner/runner.ts";

/** The bundled runners. The first is the default. */
export const RUNNERS: readonly Runner[] = [claudeRunner, codexRunner];
