/**
 * `deno task pacerelle [folder]`: the stand-in gateway, with you as the person. Each line that you
 * type is encrypted and sent to the agent, and its replies are printed.
 *
 * Its address, token and keys are kept in the folder, beside the agent's store, so a host is set up
 * only once.
 *
 * @module
 */

import { createInterface } from "node:readline";
import process from "node:process";
import { basename, join, resolve } from "pathe";
import { messageOf } from "../../src/lib/errors.ts";
import { readText, writeAtomic } from "../../src/lib/files.ts";
import { tryParse } from "../../src/lib/json.ts";
import { printable } from "../../src/lib/text.ts";
import { mediaTypeOf } from "../../src/pacerelle/attachments/media_types.ts";
import { LibsignalCipher, type SavedCipher } from "./cipher.ts";
import { type Frame, LocalPacerelle } from "./gateway.ts";
import { Person } from "./people.ts";
import { widgetLines, widgetSchema } from "./widgets.ts";

interface Saved extends Pick<LocalPacerelle, "token" | "bundles" | "oneTimeKeys"> {
  port: number;
  unacknowledged: Frame[];
  cipher: SavedCipher;
}

const folder = resolve(Deno.args[0] ?? join(import.meta.dirname!, "../../.local-pacerelle"));
const stateFile = join(folder, "gateway.json");
const saved: Partial<Saved> = JSON.parse(readText(stateFile) ?? "{}");

await using gateway = listen(saved.port);
gateway.token = saved.token ?? gateway.token;
gateway.bundles.push(...saved.bundles ?? []);
gateway.oneTimeKeys.push(...saved.oneTimeKeys ?? []);
for (const frame of saved.unacknowledged ?? []) gateway.deliver(frame);
const cipher = new LibsignalCipher(saved.cipher);
const person = new Person(gateway, { cipher, started: !!saved.cipher?.session });
let lastWidget: string | undefined;
let turn: Promise<unknown> = Promise.resolve();

function listen(port: number | undefined): LocalPacerelle {
  try {
    return new LocalPacerelle({ port });
  } catch (error) {
    if (!(error instanceof Deno.errors.AddrInUse)) throw error;
    console.error(`Port ${port} is in use. Stop what has it, or delete ${folder} to start afresh.`);
    Deno.exit(1);
  }
}

function save(): void {
  const state: Saved = {
    port: Number(new URL(gateway.url).port),
    token: gateway.token,
    bundles: gateway.bundles.slice(-1),
    oneTimeKeys: gateway.oneTimeKeys,
    unacknowledged: [...gateway.unacknowledged.values()],
    cipher: cipher.save(),
  };
  writeAtomic(stateFile, JSON.stringify(state));
}

/** A ratchet takes one step at a time. */
function inTurn(step: () => unknown): Promise<unknown> {
  return turn = turn.then(step).catch((error) => console.log(messageOf(error))).then(save);
}

async function showReply(): Promise<void> {
  const reply = await person.hear();
  const widget = widgetSchema.safeParse(tryParse(reply.text)).data;
  if (widget?.type === "widget.standard") lastWidget = widget.id;
  const lines = widget ? widgetLines(widget) : [reply.text];
  if (reply.attachments) {
    lines[0] = JSON.parse(reply.text).text;
    for (const { name, bytes } of await person.filesIn(reply)) {
      const path = join(folder, "received", basename(name));
      writeAtomic(path, bytes);
      lines.push(`  [file] ${path}`);
    }
  }
  console.log(`agent: ${printable(lines.join("\n"))}`);
}

function send(line: string): Promise<Frame> {
  if (!gateway.bundles.length) {
    throw new Error("Not sent: the agent has not published its keys yet.");
  }
  const [, command, argument = ""] = /^\/(answer|file) +(.+)/.exec(line) ?? [];
  if (!command) return person.say(line);
  if (command === "file") {
    const file = { name: basename(argument), bytes: Deno.readFileSync(argument) };
    return person.share("", { ...file, mime: mediaTypeOf(argument) });
  }
  if (!lastWidget) throw new Error("Not sent: there is no widget to answer.");
  const value = tryParse(argument) ?? argument;
  return person.say({ type: "widget.response", id: crypto.randomUUID(), ref: lastWidget, value });
}

gateway.onFrame = ({ type }) => inTurn(() => type === "MSG" && showReply());
gateway.onPublished = () => inTurn(() => {});
save();

const variables = { ...gateway.env, PACERELLE_STORE_ROOT: join(folder, "store") };
console.log("Start pacerelle-mcp with these variables, which stay the same from run to run.\n");
for (const [name, value] of Object.entries(variables)) console.log(`${name}=${value}`);
console.log("\nType a message, /file PATH to send a file, or /answer VALUE to answer a widget.");
for await (const line of createInterface({ input: process.stdin })) await inTurn(() => send(line));
await turn;
