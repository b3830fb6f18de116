import { deepStrictEqual, ok, strictEqual } from "node:assert";
import { globSync } from "node:fs";
import { residentMb } from "../../tools/bench/measure.ts";
import { until } from "../../tools/machine.ts";
import { listening } from "../support/listening.ts";

Deno.test({
  name: "after 5,000 jobs the home, the listener's memory and its open files are flat",
  ignore: Deno.build.os !== "linux",
  async fn() {
    await using it = listening({ record: false });
    const { papaya, machine } = it;
    it.harness(`echo "Working on $PAPAYA_SUBJECT"; echo "runner_session_id=$PAPAYA_JOB_ID"`);
    const listener = await it.listen(["--max-concurrent", "2"]);

    const kilobytes = (files) =>
      files.reduce((sum, name) => sum + Deno.statSync(`${machine.home}/${name}`).size, 0) >> 10;
    const samples = [];
    for (let jobs = 500; jobs <= 5000; jobs += 500) {
      papaya.events.assignMany(500);
      await until(() => papaya.leases.history.length === 2 * jobs, `${jobs} jobs`, 120_000);
      await it.acked();
      const files = globSync("**/*", { cwd: machine.home });
      samples.push({
        jobs,
        files: files.length,
        homeKb: kilobytes(files.filter((name) => !name.endsWith("-wal"))),
        // SQLite's log fills to 4 MB and starts again, so a sample may find it at any size.
        logKb: kilobytes(files.filter((name) => name.endsWith("-wal"))),
        memoryMb: Math.round(residentMb(listener.pid)),
        openFiles: [...Deno.readDirSync(`/proc/${listener.pid}/fd`)].length,
      });
    }
    console.table(samples);

    // Everything that is kept has reached its bound by the middle.
    const [middle, last] = [samples[4], samples[9]];
    strictEqual(new Set(it.runs()).size, 5000);
    ok(last.files <= middle.files + 110 && last.homeKb <= middle.homeKb * 1.15);
    ok(samples.every(({ logKb }) => logKb < 5000));
    ok(last.memoryMb <= middle.memoryMb * 1.25);
    ok(last.openFiles <= middle.openFiles + 4);
    deepStrictEqual([...Deno.readDirSync(machine.env.TMPDIR)], []);
  },
});
