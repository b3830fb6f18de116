/**
 * Runs its arguments on a console, as a terminal on Windows does, and presses Ctrl-C there when
 * the files `first-ctrl-c` and `second-ctrl-c` appear in `$OUT`.
 *
 * @module
 */

import { sleep, systemClock } from "../../src/lib/clock.ts";
import { exists } from "../../src/lib/files.ts";
import { JobObject } from "../../src/lib/windows/job_object.ts";

const kernel = Deno.dlopen("kernel32.dll", {
  AllocConsole: { parameters: [], result: "i32" },
  FreeConsole: { parameters: [], result: "i32" },
  SetConsoleCtrlHandler: { parameters: ["pointer", "i32"], result: "i32" },
  GenerateConsoleCtrlEvent: { parameters: ["u32", "u32"], result: "i32" },
}).symbols;

kernel.FreeConsole();
if (!kernel.AllocConsole()) throw new Error("Windows made no console.");
// A detached process ignores Ctrl-C, and so would all that it starts.
kernel.SetConsoleCtrlHandler(null, 0);
Deno.addSignalListener("SIGINT", () => {});

// Closing a terminal ends what runs in it.
new JobObject(Deno.pid);

const [program, ...args] = Deno.args;
const child = new Deno.Command(program, { args, stdin: "null", stdout: "piped" }).spawn();
// Under Wine a launcher's cmd.exe ends at the first Ctrl-C, before the program that it started.
child.stdout.pipeTo(Deno.stdout.writable).then(() => Deno.exit());
for (const press of ["first-ctrl-c", "second-ctrl-c"]) {
  while (!exists(`${Deno.env.get("OUT")}/${press}`)) await sleep(systemClock, 20);
  kernel.GenerateConsoleCtrlEvent(0, 0);
}
