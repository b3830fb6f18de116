/**
 * `deno task pacerelle`: the stand-in gateway, with you as the person. Each line that you type is
 * encrypted and sent to the agent, and its replies are printed.
 *
 * @module
 */

import { createInterface } from "node:readline";
import process from "node:process";
import { printable } from "../../src/lib/text.ts";
import { LocalPacerelle } from "./gateway.ts";
import { Person } from "./people.ts";

await using gateway = new LocalPacerelle();
const person = new Person(gateway);
let turn: Promise<unknown> = Promise.resolve();
gateway.onFrame = ({ type }) => {
  if (type !== "MSG") return;
  turn = turn.then(async () => console.log(`agent: ${printable((await person.hear()).text)}`));
};

console.log("Start pacerelle-mcp with these variables, then type messages here.\n");
for (const [name, value] of Object.entries(gateway.env)) console.log(`${name}=${value}`);
for await (const line of createInterface({ input: process.stdin })) {
  if (gateway.bundles.length) await (turn = turn.then(() => person.say(line)));
  else console.log("Not sent: the agent has not published its keys yet.");
}
