/**
 * `deno task papaya`: runs the stand-in, and shows what people would see in Papaya. With a command,
 * it acts as a person on the one that is running.
 *
 * @module
 */

import { parseArgs } from "node:util";
import { messageOf } from "../../src/lib/errors.ts";
import { controlAt } from "./controls.ts";
import { startPapaya } from "./server.ts";

const USAGE = `deno task papaya [--port N] [--options JSON] [--quiet]
deno task papaya [--port N] assign TITLE [NOTE]
deno task papaya [--port N] comment KEY TEXT`;

const CONFIG = {
  args: Deno.args,
  allowPositionals: true,
  options: {
    port: { type: "string", default: "5173" },
    options: { type: "string", default: "{}" },
    quiet: { type: "boolean" },
  },
} as const;

function readArguments(): ReturnType<typeof parseArgs<typeof CONFIG>> {
  try {
    return parseArgs(CONFIG);
  } catch (error) {
    console.error(`${messageOf(error)}\nUsage:\n${USAGE}`);
    Deno.exit(2);
  }
}

const { values, positionals: [command, first, second] } = readArguments();

function serve(): void {
  const papaya = startPapaya({ port: Number(values.port), ...JSON.parse(values.options) });
  console.log(papaya.url);
  if (values.quiet) return;
  const task = `deno task papaya${
    values.port === "5173" ? "" : ` --port ${new URL(papaya.url).port}`
  }`;
  console.log(`This stands in for Papaya, and forgets everything when it stops.
Sign in:  PAPAYA_API_URL=${papaya.url} papaya-agent connect
Password: ${papaya.user.email} / ${papaya.user.password}
Assign:   ${task} assign 'Fix the login page'
Comment:  ${task} comment ACME-1 'Test it too'
Controls: curl ${papaya.url}/control/
`);
  papaya.seen.onAdd = ({ what, subject, text }) =>
    console.log(`${papaya.items.find(subject)?.record.short_id ?? subject} ${what}: ${text}`);
}

async function actAsPerson(): Promise<string> {
  const control = controlAt(`http://127.0.0.1:${values.port}`);
  if (command === "assign" && first) {
    // Left alone, an item is numbered after its event, so the second might be ACME-10.
    const numbers = (await control("items")).map(({ key }) => Number(key.split("-")[1]) || 0);
    const key = `ACME-${Math.max(0, ...numbers) + 1}`;
    await control("assign", {
      text: first,
      payload: { note: second ?? null },
      record: { short_id: key },
    });
    return `Assigned ${key}.`;
  }
  if (command !== "comment" || !second) throw new Error(`Usage:\n${USAGE}`);
  const item = (await control("items")).find(({ key }) => key === first);
  if (!item) throw new Error(`There is no work item ${first}.`);
  await control("comment", { subject: item.subject, text: second });
  return `Commented on ${first}.`;
}

try {
  if (command) console.log(await actAsPerson());
  else serve();
} catch (error) {
  const isDown = command && error instanceof TypeError;
  console.error(
    isDown
      ? `No stand-in is running on port ${values.port}. Start one, or name its port with --port.`
      : messageOf(error),
  );
  Deno.exit(1);
}
