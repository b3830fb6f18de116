/**
 * Picks the kind of prompt that suits where we run. Menus are loaded at the first question.
 *
 * @module
 */

import { UserError } from "../../lib/errors.ts";
import { LineSplitter } from "../../lib/lines.ts";
import type { World } from "../../lib/world.ts";
import type { Prompter } from "../../signin/prompter.ts";
import { NumberedPrompter } from "./numbered.ts";

const LONGEST_ANSWER = 65_536;

export function prompterFor({ stderr, env }: World): Prompter {
  const interactive = Deno.stdin.isTerminal();
  const numbered = new NumberedPrompter(stdinLines(), stderr, interactive);
  if (!interactive) return numbered;

  const menus = async () => (await import("./menus.entry.ts")).menus;
  const best = () => stderr.isTerminal() && env.TERM !== "dumb" ? menus() : numbered;
  return {
    interactive,
    ask: async (question) => (await best()).ask(question),
    // Only this one keeps the terminal from echoing.
    secret: async (label) => (await menus()).secret(label),
    pickOne: async (...question) => (await best()).pickOne(...question),
    pickMany: async (...question) => (await best()).pickMany(...question),
  };
}

/** A token: typed unseen at a terminal, else the first line of stdin that is not blank. */
export async function readToken(prompter: Prompter, label: string): Promise<string> {
  if (prompter.interactive) return (await prompter.secret(label)).trim();
  const readLine = stdinLines();
  for (let line; (line = await readLine()) !== undefined;) if (line.trim()) return line.trim();
  return "";
}

/** Reads only when asked, so that it never competes with a menu for the terminal. */
function stdinLines(): () => Promise<string | undefined> {
  const ready: string[] = [];
  const decoder = new TextDecoder();
  const splitter = new LineSplitter(LONGEST_ANSWER, (line) => ready.push(line));
  return async () => {
    const buffer = new Uint8Array(4096);
    for (let bytes = 0; ready.length === 0;) {
      const count = await Deno.stdin.read(buffer);
      if (count === null) {
        splitter.end();
        break;
      }
      splitter.push(decoder.decode(buffer.subarray(0, count), { stream: true }));
      if ((bytes += count) >= LONGEST_ANSWER) {
        const hint = "Check what is being sent to this command.";
        throw new UserError("A line of standard input is longer than 64 KB.", { hint });
      }
    }
    return ready.shift();
  };
}
