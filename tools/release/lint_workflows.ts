/** `deno task lint:workflows`: checks `.github/workflows` with actionlint. @module */

import { join } from "pathe";
import { ROOT } from "../build.ts";
import { condaPackage } from "../peers/mod.ts";

const bin = await condaPackage("actionlint", "1.7.12");
const { code } = await new Deno.Command(join(bin, "actionlint"), { cwd: ROOT }).spawn().status;
if (code === 0) console.log("actionlint found nothing wrong.");
Deno.exit(code);
