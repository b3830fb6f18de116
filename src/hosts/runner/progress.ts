/**
 * Words for what a model is doing. `activity` is shown to the whole workspace, so it never holds a
 * command's text or a full path.
 *
 * @module
 */

import { basename } from "pathe";
import { oneLine } from "../../lib/text.ts";
import type { HostNews } from "./session.ts";

const LINE_LIMIT = 200;

const KINDS_OF_COMMAND: readonly [RegExp, string][] = [
  [/\bgit\s+push\b/, "Pushing"],
  [/\bgit\s+commit\b/, "Committing"],
  [/\b(npm|pnpm|yarn|bun|deno|pip3?|uv|cargo|bundle)\s+(install|add|ci|sync)\b/, "Installing"],
  [/\b(pytest|jest|vitest|rspec)\b|\w\s+(--)?test\b/, "Running tests"],
];

function step(text: string, activity?: string): HostNews {
  return { acted: true, progress: { text: oneLine(text, LINE_LIMIT), activity } };
}

export function running(command: string): HostNews {
  const kind = KINDS_OF_COMMAND.find(([pattern]) => pattern.test(command))?.[1];
  return step(`$ ${command}`, kind ?? "Running a command");
}

export function touching(verb: "Reading" | "Editing", path: string): HostNews {
  return step(`${verb} ${path}`, `${verb} ${oneLine(basename(path), 60)}`);
}

export function calling(tool: string): HostNews {
  return step(`Calling ${tool}`);
}

export function saying(text: string): HostNews {
  return { progress: { text: oneLine(text, LINE_LIMIT) }, said: text };
}

export function warning(text: string): HostNews {
  return { progress: { text: oneLine(`Warning: ${text}`, LINE_LIMIT) } };
}
