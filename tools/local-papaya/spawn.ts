/** The stand-in in a process of its own, so that it takes no time from what is being measured. @module */

import { fileURLToPath } from "node:url";
import { type Control, controlAt } from "./controls.ts";
import type { ServerOptions } from "./server.ts";

export interface SpawnedPapaya extends AsyncDisposable {
  url: string;
  control: Control;
}

export async function spawnPapaya(
  options: Omit<ServerOptions, "now" | "sleep"> = {},
): Promise<SpawnedPapaya> {
  const main = fileURLToPath(import.meta.resolve("./main.ts"));
  const child = new Deno.Command(Deno.execPath(), {
    args: ["run", "-A", main, "--quiet", "--port=0", "--options", JSON.stringify(options)],
    stdin: "null",
    stdout: "piped",
  }).spawn();
  let printed = "";
  for await (const text of child.stdout.pipeThrough(new TextDecoderStream())) {
    printed += text;
    if (printed.includes("\n")) break;
  }
  const url = printed.trim();
  if (!URL.canParse(url)) throw new Error("The stand-in server did not start.");

  return {
    url,
    control: controlAt(url),
    async [Symbol.asyncDispose]() {
      child.kill();
      await child.status;
    },
  };
}
