/** The commands that need no network, and how soon a smaller MCP server is ready. @module */

import { match, ok, strictEqual } from "node:assert";
import { writeConnectedHome } from "../../connected.ts";
import { spawnPapaya } from "../../local-papaya/mod.ts";
import { EXECUTABLE, Machine } from "../../machine.ts";
import { pythonClient } from "../../peers/mod.ts";
import { command, floor, residentMb } from "../measure.ts";
import { StdioPeer } from "../stdio_peer.ts";
import { type Contender, FLOOR, OURS, PYTHON, type Suite } from "../suite.ts";

const OFFLINE: readonly [words: string, answer: RegExp, stdin?: string][] = [
  ["--help", /connect/],
  ["mcp list-agents", /^scout\tScout\t/],
  ["mcp print-config --agent scout", /"papaya-scout"/],
  ["mcp persona-prompt --agent scout", /agent_ref: "scout"/],
  ["agents edit", /Updated/, "1\ntrue\n\n\n60\n"],
  ["agents remove", /Removed|Updated/, "1\n"],
  ["logout", /out|Cleared/i],
];

export default {
  title: "Commands",
  async run(bench) {
    await using papaya = await spawnPapaya({ record: false });
    await using machine = new Machine({ PAPAYA_API_URL: papaya.url });
    const connection = await papaya.control("connect");
    const reconnect = (): void => writeConnectedHome(machine.home, papaya, connection);
    const python = await pythonClient("0.22.1");

    for (const [words, answer, stdin = ""] of OFFLINE) {
      const contender = (program: string): Contender =>
        command(machine, words.split(" "), {
          program,
          stdin,
          check({ code, stdout, stderr }) {
            strictEqual(code, 0, stderr);
            match(stdout, answer);
            reconnect();
          },
        });
      reconnect();
      await bench.compare({
        name: `\`${words}\``,
        contenders: {
          [OURS]: contender(EXECUTABLE),
          [PYTHON]: contender(python),
          [FLOOR]: floor(machine),
        },
        targets: [{ metric: "ms", timesBetter: 20, than: [PYTHON] }],
      });
    }

    for (const mode of ["--agent scout", "--multi-agent"]) {
      const contender = (program: string): Contender => async () => {
        const start = performance.now();
        await using server = await StdioPeer.open(machine, [program, "mcp", ...mode.split(" ")]);
        const { tools } = await server.request("tools/list");
        const ms = performance.now() - start;
        ok(tools.some(({ name }: { name: string }) => name === "papaya_post_message"));
        return { ms, mb: residentMb(server.pid) };
      };
      await bench.compare({
        name: `\`mcp ${mode}\`, spawn to \`tools/list\``,
        contenders: { [OURS]: contender(EXECUTABLE), [PYTHON]: contender(python) },
        targets: [{ metric: "ms", timesBetter: 5, than: [PYTHON] }],
      });
    }
  },
} satisfies Suite;
