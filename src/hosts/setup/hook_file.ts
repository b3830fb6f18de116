/**
 * Our entries in a host's file of hooks. The person's own entries are never touched.
 *
 * @module
 */

import type { Env } from "../../lib/env.ts";
import { valueAt } from "../../lib/json.ts";
import { JsonFile, keysOf } from "./config_files.ts";
import { hookLine } from "./hook_command.ts";
import type { HookFile, Setup } from "./installer.ts";
import { hookProgram } from "./plugin.ts";

/** Ours, and those that the Python client added. */
const OURS = /(hooks run|inbox hook) --harness \w/;
const INBOX = /inbox hook --harness \w/;

/** Where each is, in the event's array. A group of hooks counts whole if all of it is ours. */
function placesOf(file: JsonFile, event: string, pattern: RegExp): (string | number)[][] {
  const listed = (value: unknown): unknown[] => Array.isArray(value) ? value : [];
  const isOurs = (hook: unknown): boolean => pattern.test(String(valueAt(hook, "command")));
  return listed(file.get("hooks", event)).flatMap((entry, at) => {
    const group = listed(valueAt(entry, "hooks"));
    if (isOurs(entry) || group.length && group.every(isOurs)) return [[at]];
    return group.flatMap((hook, inner) => isOurs(hook) ? [[at, "hooks", inner]] : []);
  });
}

export function hookedEvents(file: JsonFile): string[] {
  return keysOf(file.get("hooks")).filter((event) => placesOf(file, event, OURS).length);
}

/** Leaves the hooks that match `pattern` exactly as `wanted` has them, by event. */
export function setHooks(file: JsonFile, wanted: Record<string, object>, pattern = OURS): void {
  for (const event of new Set([...keysOf(file.get("hooks")), ...Object.keys(wanted)])) {
    const places = placesOf(file, event, pattern);
    const kept = wanted[event] && places.find((place) => place.length === 1);
    if (wanted[event]) file.set(["hooks", event, kept?.[0] ?? -1], wanted[event]);
    for (const place of places.toReversed()) {
      if (place !== kept) file.set(["hooks", event, ...place], undefined);
    }
    const emptied = places.length && file.get("hooks", event, 0) === undefined;
    if (emptied) file.set(["hooks", event], undefined);
  }
}

export function setVersion(file: JsonFile, { version }: HookFile): void {
  file.set(["version"], file.get("version") ?? version);
}

/** The file with the hooks that bring events, not yet saved. */
export function withInboxHooks(hookFile: HookFile, setup: Setup): JsonFile {
  const { dialect: { events, speaksAtPrompt }, harness } = hookFile;
  const command = (event: string): string =>
    hookLine(hookProgram(setup), `inbox hook --harness ${harness} --event ${event}`);
  const file = new JsonFile(hookFile.path(setup.env));
  setHooks(file, {
    ...speaksAtPrompt && { [events.prompt]: hookFile.entry(command("prompt"), 10) },
    // Longer than a session on call waits there.
    [events.stop]: hookFile.entry(command("stop"), 600),
  }, INBOX);
  setVersion(file, hookFile);
  return file;
}

/** Whether there were any. */
export function removeHooks(hookFile: HookFile, env: Env): boolean {
  const file = new JsonFile(hookFile.path(env));
  const found = hookedEvents(file).length > 0;
  setHooks(file, {});
  file.save();
  return found;
}
