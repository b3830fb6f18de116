/** What a job's sandbox, server and protocol add to starting the real hosts. @module */

import { ok } from "node:assert";
import type { Contender, Suite } from "../suite.ts";

// Named at run time, since the tests' rigs have no types to check.
const { realRunner } = await import(import.meta.resolve("../../../tests/support/real_runner.ts"));

const BY_HAND = "started by hand";
const PLAIN = { claude: ["--print", "Go."], codex: ["exec", "Go."] };

export default {
  title: "Runners",
  async run(bench) {
    for (const [host, args] of Object.entries(PLAIN)) {
      const name = `From starting ${host} to its model's first request`;
      if (!bench.wants(name)) continue;
      await using rig = await realRunner(host);
      const untilAsked = (run: () => Promise<unknown>): Contender => async () => {
        let ms: number | undefined;
        const start = performance.now();
        rig.model.script(() => {
          ms = performance.now() - start;
          return { say: "Done." };
        });
        await run();
        ok(ms, "The model was not asked.");
        return { ms };
      };
      await bench.compare({
        name,
        rounds: 7,
        contenders: {
          "as a job": untilAsked(() => rig.start().result),
          [BY_HAND]: untilAsked(() => rig.machine.run(args, { program: host })),
        },
        targets: [{ metric: "ms", atMostShare: 2, of: [BY_HAND] }],
      });
    }
  },
} satisfies Suite;
