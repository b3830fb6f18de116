import { deepStrictEqual, match, strictEqual } from "node:assert";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { join, normalize } from "pathe";
import { assetName } from "../src/install/releases.ts";
import { filesIn, readText } from "../src/lib/files.ts";
import { userFolders } from "../src/lib/platform.ts";
import { VERSION } from "../src/lib/self.ts";
import { ROOT } from "../tools/build.ts";
import { PACERELLE_MCP } from "../tools/local-pacerelle/assistant.ts";
import { EXECUTABLE, homeVariables } from "../tools/machine.ts";
import { isThrowawayRunner, SYSTEMS } from "../tools/release/systems.ts";
import { TRIALS } from "../tools/release/trials.ts";

const require = createRequire(import.meta.url);
const shimPlatform = require("../npm-shim/lib/platform.js");
const { proxyFor } = require("../npm-shim/lib/proxy.js");

async function task(name, ...args) {
  const command = new Deno.Command(Deno.execPath(), { args: ["task", name, ...args], cwd: ROOT });
  const { code, stderr } = await command.output();
  return { code, stderr: new TextDecoder().decode(stderr) };
}

Deno.test("every manifest agrees with deno.json, and another tag is refused", async () => {
  const agreed = await task("version", "--check", `v${VERSION}`);
  strictEqual(agreed.code, 0, agreed.stderr);
  const refused = await task("version", "--check", "v0.0.1");
  strictEqual(refused.code, 1);
  match(refused.stderr, /The tag is "v0\.0\.1"/);
});

Deno.test("a release that lacks a binary is not packaged", async () => {
  const out = Deno.makeTempDirSync();
  const { code, stderr } = await task("package", "--out", out);
  Deno.removeSync(out, { recursive: true });
  strictEqual(code, 1);
  match(stderr, /lacks papaya-agent-linux-x64/);
});

Deno.test("the executables pass the trials that a compiled binary must", async () => {
  await TRIALS["papaya-agent"](EXECUTABLE);
  await TRIALS["pacerelle-mcp"](PACERELLE_MCP);
});

Deno.test("the trial of a live service manager refuses all but a hosted runner", async () => {
  const hosted = { GITHUB_ACTIONS: "true", RUNNER_ENVIRONMENT: "github-hosted" };
  const others = [{}, { CI: "true" }, { ...hosted, RUNNER_ENVIRONMENT: "self-hosted" }];
  deepStrictEqual([hosted, ...others].filter(isThrowawayRunner), [hosted]);
  const args = ["task", "trial", "--service"];
  const env = { RUNNER_ENVIRONMENT: "self-hosted" };
  const { code, stderr } = await new Deno.Command(Deno.execPath(), { args, cwd: ROOT, env })
    .output();
  strictEqual(code, 1);
  match(new TextDecoder().decode(stderr), /only on GitHub's hosted runners/);
});

Deno.test("the workflows pin every action, and publish nothing as the latest", () => {
  const text = filesIn(join(ROOT, ".github/workflows")).map(readText).join("");
  deepStrictEqual(text.match(/uses: (?!\.\/|\S+@[0-9a-f]{40} # v).*/g), null);
  const [github, npm, ...others] = text.match(/run: (gh release|npm publish|npm dist-tag).*/g);
  match(github, / --prerelease --latest=false$/);
  match(npm, / --tag next$/);
  deepStrictEqual(others, []);
});

Deno.test("the shim and the program agree on file names and on the cache", () => {
  for (const system of Object.keys(SYSTEMS)) {
    const [platform, arch] = system.split("-");
    strictEqual(shimPlatform.assetName("p", { platform, arch }), assetName("p", system));
  }
  for (const folder of [undefined, "relative", join(ROOT, "elsewhere")]) {
    const env = { ...homeVariables(homedir()), XDG_CACHE_HOME: folder, LOCALAPPDATA: folder };
    strictEqual(normalize(shimPlatform.cacheRoot(env)), userFolders(env).cache);
  }
});

const PROXY = "http://proxy.test:3128";
const set = { HTTPS_PROXY: PROXY };
const proxyCases = [
  ["nothing is set", "https://a.test", {}, {}, undefined],
  ["the variable has no scheme", "https://a.test", { https_proxy: "proxy.test:3128" }, {}, PROXY],
  ["the address is not https", "http://a.test", set, {}, undefined],
  ["only npm has a proxy", "https://a.test", {}, { proxy: PROXY }, PROXY],
  ["both have one", "https://a.test", set, { "https-proxy": "http://other.test" }, PROXY],
  ["the host is loopback", "https://127.0.0.2", set, {}, undefined],
  ["the host is IPv6 loopback", "https://[::1]", set, {}, undefined],
  ["all are exempt", "https://a.test", { ...set, NO_PROXY: "*" }, {}, undefined],
  ["its domain is exempt", "https://x.a.test", { ...set, no_proxy: "b, .A.test" }, {}, undefined],
  ["only a suffix matches", "https://extra.test", { ...set, NO_PROXY: "a.test" }, {}, PROXY],
  ["another port is exempt", "https://a.test", { ...set, NO_PROXY: "a.test:8443" }, {}, PROXY],
  ["its range is exempt", "https://192.0.2.7", { ...set, NO_PROXY: "192.0.2.0/24" }, {}, undefined],
  ["npm exempts it", "https://a.test", set, { noproxy: "a.test" }, undefined],
];

for (const [situation, url, env, npm, expected] of proxyCases) {
  Deno.test(`the shim goes ${expected ? "through the proxy" : "direct"} when ${situation}`, () => {
    deepStrictEqual(proxyFor(new URL(url), env, (key) => npm[key]), expected);
  });
}
