import { strictEqual } from "node:assert";
import { Machine } from "../../tools/machine.ts";
import { Guardian } from "./guardian.ts";
import { isLocked } from "./lock.ts";
import { runProcess } from "./process.ts";

Deno.test({
  name: "a program is ended at its deadline, though our own thread is held up",
  // The guardian's shell lasts as long as this process.
  sanitizeResources: false,
  sanitizeOps: false,
  async fn() {
    await using machine = new Machine();
    const lock = `${machine.root}/lock`;
    const body = `const file = Deno.openSync(args[0], { create: true, write: true });
      file.lockSync(true); print("locked"); await sleep(120_000); file.close()`;
    const guardian = new Guardian();
    let leftMs = 120_000;
    let endedMeanwhile = false;
    const status = await runProcess({
      argv: [machine.program("job", body), lock],
      cwd: machine.work,
      env: machine.environment(),
      guardian: { watch: (group) => guardian.watch(group, () => leftMs) },
      async onOutput() {
        strictEqual(isLocked(lock), true);
        leftMs = 0;
        await guardian.update();
        const never = new Int32Array(new SharedArrayBuffer(4));
        for (let tries = 0; isLocked(lock) && tries < 1500; tries++) Atomics.wait(never, 0, 0, 20);
        endedMeanwhile = !isLocked(lock);
      },
    });
    strictEqual(endedMeanwhile, true);
    strictEqual(status, 137);
  },
});
