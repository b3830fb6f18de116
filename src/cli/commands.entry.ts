/**
 * The bundle with the whole command table. Commands load their heavy parts when they run.
 *
 * @module
 */

import { usageError } from "../lib/errors.ts";
import { reportFailure } from "../lib/failure.ts";
import { VERSION } from "../lib/self.ts";
import { processWorld } from "../lib/world.ts";
import { commandHelp, overview } from "./help.ts";
import { showPage } from "../lib/screen.ts";
import { findCommand, runCommand, withOperandsMarked } from "./run.ts";
import { commands, commandTable } from "./table.ts";

export async function main(typed: readonly string[]): Promise<number> {
  const given = withOperandsMarked(findCommand(commands, typed), typed);
  const isHelpFlag = (word: string, at: number): boolean =>
    (word === "--help" || word === "-h") && !given.slice(0, at).includes("--");
  const wantsHelp = given[0] === "help" || given.some(isHelpFlag);
  const argv = given.filter((word, at) => !isHelpFlag(word, at)).slice(given[0] === "help" ? 1 : 0);
  const command = findCommand(commands, argv);
  if (command && !wantsHelp) return await runCommand(command, argv);

  const world = processWorld(new AbortController().signal);
  const family = commands.filter(({ name }) => name.startsWith(`${command?.name ?? argv[0]} `));
  if (command) showPage(world.stdout, commandHelp(command, family));
  else if (argv.length === 0) {
    showPage(world.stdout, overview(commandTable.filter((group) => !group.advanced)));
  } else if (wantsHelp && argv[0] === "--all") showPage(world.stdout, overview(commandTable));
  else if (argv[0] === "--version") world.stdout.line(`papaya-agent ${VERSION}`);
  else if (family.length && wantsHelp) {
    showPage(world.stdout, overview([{ title: "Commands", commands: family }]));
  } else {
    const words = argv.slice(0, family.length ? 2 : 1).join(" ");
    const hint = family.length
      ? `Choose from ${family.map(({ name }) => name).join(", ")}.`
      : "See papaya-agent --help";
    return reportFailure(usageError(`"${words}" is not a command.`, hint), world);
  }
  return 0;
}
