/** What any command pays before it does anything. @module */

import { match } from "node:assert";
import { Machine } from "../../machine.ts";
import { command, floor } from "../measure.ts";
import { FLOOR, OURS, type Suite } from "../suite.ts";

export default {
  title: "Starting",
  async run(bench) {
    await using machine = new Machine();
    await bench.compare({
      name: "`--version`",
      contenders: {
        [OURS]: command(machine, ["--version"], {
          check: ({ stdout }) => match(stdout, /^papaya-agent \d/),
        }),
        [FLOOR]: floor(machine),
      },
    });
  },
} satisfies Suite;
