/** Checks the types of the source. Tests are plain enough to go without. @module */

import { globSync } from "node:fs";

const files = globSync("{src,tools}/**/*.ts").filter((file) => !file.endsWith("_test.ts"));
const check = new Deno.Command(Deno.execPath(), { args: ["check", "-q", "--frozen", ...files] });
Deno.exit((await check.spawn().status).code);
