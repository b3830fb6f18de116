/**
 * The least that a binary must do to count as working. Neither trial needs a shell, so both run on
 * every system.
 *
 * @module
 */

import { deepStrictEqual, strictEqual } from "node:assert";
import { exists } from "../../src/lib/files.ts";
import { VERSION } from "../../src/lib/self.ts";
import type { Program } from "../build.ts";
import { writeConnectedHome } from "../connected.ts";
import { Assistant } from "../local-pacerelle/assistant.ts";
import { LocalPacerelle } from "../local-pacerelle/gateway.ts";
import { Person } from "../local-pacerelle/people.ts";
import { startPapaya } from "../local-papaya/mod.ts";
import { Machine } from "../machine.ts";

/** Works an event, with itself as the harness, and writes out the plugin that it carries. */
async function papayaAgent(program: string): Promise<void> {
  await using papaya = startPapaya();
  await using machine = new Machine({ PAPAYA_API_URL: papaya.url, PAPAYA_AGENT_BIN: program });
  const run = async (...args: string[]): Promise<string> => {
    const { code, stdout, stderr } = await machine.run(args, { program });
    strictEqual(code, 0, `${args.join(" ")} failed: ${stderr}`);
    return stdout;
  };
  strictEqual((await run("--version")).trim(), `papaya-agent ${VERSION}`, "--version is wrong");

  const connection = papaya.connect();
  writeConnectedHome(machine.home, papaya, connection);
  papaya.events.assign();
  await run("listen", "--once", "--run", `"${program}" context`);
  deepStrictEqual(papaya.leases.history.map(({ change }) => change), ["acquired", "holder"]);

  Deno.mkdirSync(`${machine.home}/plugin`);
  await run("update", "--plugin-only");
  strictEqual(exists(`${machine.home}/plugin/PAPAYA.md`), true, "it holds no plugin");
}

/** Holds an encrypted exchange, which needs the native library that it carries. */
async function pacerelleMcp(program: string): Promise<void> {
  await using gateway = new LocalPacerelle();
  await using machine = new Machine(gateway.env);
  await using assistant = await Assistant.connected(machine, [], program);
  const person = new Person(gateway);
  await person.say("ping");
  strictEqual((await assistant.take()).text, "ping");
  await assistant.call("send_message", { text: "pong" });
  strictEqual((await person.hear()).text, "pong");
}

export const TRIALS: Readonly<Record<Program, (program: string) => Promise<void>>> = {
  "papaya-agent": papayaAgent,
  "pacerelle-mcp": pacerelleMcp,
};
