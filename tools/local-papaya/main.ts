/** `deno task papaya [--port N] [--options JSON]`: runs the stand-in and prints its URL. @module */

import { parseArgs } from "node:util";
import { startPapaya } from "./server.ts";

const { values } = parseArgs({
  args: Deno.args,
  options: { port: { type: "string", default: "0" }, options: { type: "string", default: "{}" } },
});
const papaya = startPapaya({ port: Number(values.port), ...JSON.parse(values.options) });

console.log(papaya.url);
if (Deno.stdout.isTerminal()) {
  console.error(`
Sign in:      PAPAYA_API_URL=${papaya.url} papaya-agent connect
Password:     ${papaya.user.email} / ${papaya.user.password}
Assign work:  curl ${papaya.url}/control/assign -d '{"text": "Fix the login page"}'
All controls: curl ${papaya.url}/control/`);
}
