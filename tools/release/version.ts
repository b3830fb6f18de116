/**
 * `deno task version`: the version is written in `deno.json`. This copies it to the plugin's
 * manifests, which hosts read as they stand, or checks that they and a tag agree with it.
 *
 * @module
 */

import { globSync } from "node:fs";
import { join } from "pathe";
import { isVersion } from "../../src/install/versions.ts";
import { UserError } from "../../src/lib/errors.ts";
import { VERSION } from "../../src/lib/self.ts";
import { ROOT } from "../build.ts";
import { script } from "./script.ts";

const FIELD = /(?<="version":\s*")[^"]*/g;

await script({
  check: {
    value: "TAG",
    help: "Change nothing, and fail unless this tag and every manifest agree",
  },
}, ({ check }, { stdout }) => {
  const problems = isVersion(VERSION) ? [] : ["That is not a semantic version."];
  if (check !== undefined && check !== `v${VERSION}`) problems.push(`The tag is "${check}".`);
  for (const name of globSync("plugin/.*-plugin/*.json", { cwd: ROOT })) {
    const text = Deno.readTextFileSync(join(ROOT, name));
    const other = text.match(FIELD)?.find((version) => version !== VERSION);
    if (other === undefined) continue;
    if (check !== undefined) problems.push(`${name} says ${other}.`);
    else Deno.writeTextFileSync(join(ROOT, name), text.replace(FIELD, VERSION));
  }
  if (!problems.length) return stdout.line(`Every manifest says ${VERSION}.`);
  throw new UserError([`deno.json says ${VERSION}.`, ...problems].join("\n"), {
    hint: "Set the version in deno.json, run deno task version, commit, and tag that commit.",
  });
});
