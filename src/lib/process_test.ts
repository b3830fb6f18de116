import { deepStrictEqual, strictEqual } from "node:assert";
import { isWindows, processExists } from "./platform.ts";
import { capture, runProcess } from "./process.ts";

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

Deno.test("capture() gets all the output of programs that print and exit at once", async () => {
  const argv = [...isWindows ? ["cmd", "/c"] : ["sh", "-c"], "echo out&& echo err>&2"];
  const env = { PATH: Deno.env.get("PATH"), SystemRoot: Deno.env.get("SystemRoot") };
  await Promise.all(Array.from({ length: 3 }, async () => {
    for (let round = 0; round < 25; round++) {
      const { exitCode, stdout, stderr } = await capture({ argv, cwd: Deno.cwd(), env });
      deepStrictEqual([exitCode, stdout.trim(), stderr.trim()], [0, "out", "err"]);
    }
  }));
});
