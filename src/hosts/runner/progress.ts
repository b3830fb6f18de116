/**
 * Words for what a model is doing. `activity` is shown to the whole workspace, so it never holds a
 * command's text or a full path.
 *
 * @module
 */

import { basename } from "../../lib/paths.ts";
import { clip, oneLine, printable, withoutEscapes } from "../../lib/text.ts";
import type { HostUpdate } from "./protocol.ts";

const LINE_LIMIT = 200;
const OUTPUT_LINES = 10;
const OUTPUT_LIMIT = 16 * 1024;

const KINDS_OF_COMMAND: readonly [RegExp, string][] = [
  [/\bgit\s+push\b/, "Pushing"],
  [/\bgit\s+commit\b/, "Committing"],
  [/\b(npm|pnpm|yarn|bun|deno|pip3?|uv|cargo|bundle)\s+(install|add|ci|sync)\b/, "Installing"],
  [/\b(pytest|jest|vitest|rspec)\b|\w\s+(--)?test\b/, "Running tests"],
];

function step(text: string, activity?: string): HostUpdate {
  return { acted: true, progress: { text: oneLine(text, LINE_LIMIT), activity } };
}

export function running(command: string): HostUpdate {
  const kind = KINDS_OF_COMMAND.find(([pattern]) => pattern.test(command))?.[1];
  return step(`$ ${command}`, kind ?? "Running a command");
}

/** `exitCode` is absent if the command was refused or interrupted. */
export function ran(command: string, exitCode: number | undefined, output: string): HostUpdate {
  const status = exitCode === undefined ? "Not finished" : `Exit ${exitCode}`;
  const end = printable(withoutEscapes(output.trimEnd().slice(-OUTPUT_LIMIT)));
  const lines = end ? end.split("\n").slice(-OUTPUT_LINES) : [];
  return {
    progress: {
      text: oneLine(`${status}: ${command}`, LINE_LIMIT),
      output: lines.map((line) => clip(line, LINE_LIMIT)),
    },
    toolOutput: { input: command, output },
  };
}

export function touching(verb: "Reading" | "Editing", path: string): HostUpdate {
  return step(`${verb} ${path}`, `${verb} ${oneLine(basename(path), 60)}`);
}

export function calling(tool: string): HostUpdate {
  return step(`Calling ${tool}`);
}

export function saying(text: string): HostUpdate {
  return { progress: { text: oneLine(text, LINE_LIMIT) }, said: text };
}

export function warning(text: string): HostUpdate {
  return { progress: { text: oneLine(`Warning: ${text}`, LINE_LIMIT) } };
}
