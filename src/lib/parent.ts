import { isWindows } from "./platform.ts";
import { aboveShells, processTable } from "./windows/process_table.ts";

/**
 * The id of the program that started us. A POSIX shell or launcher replaces itself with what it
 * runs, but on Windows each stays in between.
 */
export function parentProgram(): number {
  return isWindows ? aboveShells(Deno.ppid, processTable()) : Deno.ppid;
}
