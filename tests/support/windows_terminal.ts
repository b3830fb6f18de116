/**
 * Runs its arguments on a console, as a terminal on Windows does, and presses Ctrl-C there for each
 * line of its input.
 *
 * @module
 */

import { JobObject } from "../../src/lib/windows/job_object.ts";

const kernel = Deno.dlopen("kernel32.dll", {
  AllocConsole: { parameters: [], result: "i32" },
  SetConsoleCtrlHandler: { parameters: ["pointer", "i32"], result: "i32" },
  GenerateConsoleCtrlEvent: { parameters: ["u32", "u32"], result: "i32" },
}).symbols;

kernel.AllocConsole();
// A detached process ignores Ctrl-C, and so would all that it starts.
kernel.SetConsoleCtrlHandler(null, 0);
Deno.addSignalListener("SIGINT", () => {});

// Closing a terminal ends what runs in it.
new JobObject().add(Deno.pid);

const [program, ...args] = Deno.args;
const child = new Deno.Command(program, { args, stdin: "null", stdout: "piped" }).spawn();
// Under Wine a launcher's cmd.exe ends at the first Ctrl-C, before the program that it started.
child.stdout.pipeTo(Deno.stdout.writable).then(() => Deno.exit());
for await (const _ of Deno.stdin.readable) kernel.GenerateConsoleCtrlEvent(0, 0);
