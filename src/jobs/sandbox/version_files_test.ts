import { throws } from "node:assert";
import { join } from "pathe";
import { needs } from "../../../tests/support/needs.ts";
import { Machine } from "../../../tools/machine.ts";
import { refusePathVersions } from "./version_files.ts";

const cases = [
  ["version numbers", "nodejs 22.1.0\r\npython 3.12.1 system # path: is not used\n", false],
  ["a path", "python 3.12.1\nnodejs path:./own\n", true],
  ["a version that climbs out of its folder", "nodejs ../../../work/own\n", true],
  ["a path behind a long comment", `#${"x".repeat(20_000)}\nnodejs path:./own\n`, true],
];

for (const [what, content, refused] of cases) {
  needs("git").test(`refusePathVersions() ${refused ? "refuses" : "accepts"} ${what}`, async () => {
    await using machine = new Machine();
    await machine.repository({ ".tool-versions": content, "api/a.txt": "" });
    const check = () => refusePathVersions(join(machine.work, "api"));
    if (refused) throws(check, /outside the sandbox/);
    else check();
  });
}
