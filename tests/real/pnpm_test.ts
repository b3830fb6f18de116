import { deepStrictEqual, match, strictEqual } from "node:assert";
import { join } from "pathe";
import { npmPackage } from "../../tools/peers/mod.ts";
import { realListener } from "../support/real_listener.ts";

const WORKSPACE = {
  ".gitignore": "node_modules\n",
  "package.json": JSON.stringify({ private: true, scripts: { test: "pnpm -r test" } }),
  "pnpm-workspace.yaml": "packages: [core, web]\n",
  "core/package.json": JSON.stringify({ name: "core", version: "1.0.0" }),
  "core/index.js": "exports.total = (price, quantity) => price + quantity;\n",
  "web/package.json": JSON.stringify({
    name: "web",
    scripts: { test: "node test.js" },
    dependencies: { core: "workspace:*", money: "file:../money.tgz" },
  }),
  "web/test.js": 'console.log(require("money")(require("core").total(3, 5)));\n',
};

Deno.test("a pnpm workspace runs its tests in a worktree, and installs nothing again", async () => {
  await using rig = await realListener("claude", WORKSPACE);
  const { papaya, machine, model } = rig;
  machine.env.PATH = `${join(await npmPackage("pnpm", "12.31.0"), ".bin")}:${machine.env.PATH}`;
  // The archive stays out of git, so that only the installed copy can serve a job.
  const install =
    `mkdir package; echo '{"name": "money", "version": "1.0.0"}' > package/package.json
    echo 'module.exports = (sum) => "EUR " + sum' > package/index.js; tar czf money.tgz package
    pnpm install; git add pnpm-lock.yaml; git commit -m Lock`;
  const installed = await machine.run(["-ec", install], { program: "sh" });
  strictEqual(installed.code, 0, installed.stdout + installed.stderr);

  papaya.events.assign();
  model.script(
    { shell: "timeout 15 pnpm test" },
    { shell: "sed -i 's/+/*/' core/index.js; timeout 15 pnpm install && pnpm test" },
    { shell: 'grep -c "$PWD/web" node_modules/.pnpm-workspace-state*' },
  );
  await rig.work();
  const [reproduced, fixed, state] = model.last.results;
  match(reproduced, /EUR 8/);
  match(fixed, /EUR 15/);
  match(state, /^1/);
  deepStrictEqual((await rig.jobs())[0].denials, []);
});
