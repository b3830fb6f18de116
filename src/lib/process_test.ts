import { strictEqual } from "node:assert";
import { processExists } from "./platform.ts";
import { runProcess } from "./process.ts";

Deno.test("runProcess() ends a program that is stopped in the instant of its start", async () => {
  for (let round = 0; round < 20; round++) {
    let pid;
    await runProcess({
      argv: [Deno.execPath(), "eval", "setTimeout(() => {}, 600_000)"],
      cwd: Deno.cwd(),
      env: { SystemRoot: Deno.env.get("SystemRoot"), DENO_NO_UPDATE_CHECK: "1" },
      signal: AbortSignal.abort(),
      onStart: (started) => pid = started,
    });
    strictEqual(processExists(pid), false);
  }
});
