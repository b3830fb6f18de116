import { deepStrictEqual, rejects, strictEqual } from "node:assert";
import { AuthApi } from "../papaya/auth_api.ts";
import { Http } from "../papaya/http.ts";
import { signInWithBrowser } from "./browser.ts";
import { signInWithDevice } from "./device.ts";
import { signIn } from "./sign_in.ts";

const OPTIONS = { clientName: "test", openBrowser: false };
const CODE = { device_code: "d", user_code: "U", verification_uri: "https://papaya.test/device" };
const GRANT = { token: "pagc_t", agent: { id: "a" }, workspace: { id: "w" } };

/** A server that gives these answers in turn and then repeats the last, and a clock that skips. */
function scripted(...answers) {
  const waits = [];
  const clock = {
    now: () => waits.reduce((sum, seconds) => sum + seconds * 1000, 0),
    after(ms, action) {
      waits.push(ms / 1000);
      queueMicrotask(action);
      return () => {};
    },
  };
  const fetch = () => {
    const [status, body] = answers.length > 1 ? answers.shift() : answers[0];
    return Promise.resolve(Response.json(body, { status }));
  };
  const auth = new AuthApi(new Http({ apiUrl: "https://papaya.test", fetch }));
  const world = { clock, signal: new AbortController().signal };
  const said = [];
  const say = (line) => said.push(line);
  return { waits, said, context: { auth, world, say, show: say } };
}

const pending = [400, { detail: { code: "authorization_pending" } }];
const slowDown = [400, { detail: "slow_down" }];
const outage = [502, {}];

Deno.test("a device sign-in polls at once, doubles its interval up to a minute, and rides out faults", async () => {
  const { context, waits } = scripted(
    [200, { ...CODE, interval: 20 }],
    ...[pending, slowDown, outage, outage, slowDown, outage, [200, GRANT]],
  );
  strictEqual((await signInWithDevice(context, OPTIONS)).token, "pagc_t");
  deepStrictEqual(waits, [20, 40, 40, 40, 60, 60]);
});

const endings = [
  ["the code runs out", pending, 1, /expired/, 122],
  ["the server says it expired", [400, { detail: "expired_token" }], 1, /expired/, 0],
  ["the token was already collected", [410, { detail: "Gone" }], 1, /already used/, 0],
  ["three polls in a row fail", [400, { detail: "odd" }], 2, /odd/, 2],
  ["the grant names no agent", [200, { token: "pagc_t" }], 2, /makes no sense/, 0],
];
for (const [when, answer, exitCode, message, pauses] of endings) {
  Deno.test(`a device sign-in gives up when ${when}`, async () => {
    const { context, waits } = scripted([200, CODE], answer);
    await rejects(signInWithDevice(context, OPTIONS), { exitCode, message });
    deepStrictEqual(waits, Array(pauses).fill(5));
  });
}

Deno.test("a browser sign-in gives up after five minutes", async () => {
  const { context, waits } = scripted([200, { authorize_url: "https://papaya.test/authorize" }]);
  await rejects(signInWithBrowser(context, OPTIONS), { exitCode: 1, message: /five minutes/ });
  deepStrictEqual(waits, [300]);
});

Deno.test("a machine with no loopback port signs in with a device code", async () => {
  const { context, said } = scripted([200, CODE], [200, GRANT]);
  const { serve } = Deno;
  using restoring = new DisposableStack();
  restoring.defer(() => Deno.serve = serve);
  Deno.serve = () => {
    throw new Deno.errors.AddrNotAvailable();
  };
  strictEqual((await signIn(context, ["browser", "device"], OPTIONS)).token, "pagc_t");
  strictEqual(
    said[0],
    "This machine has no loopback port for browser sign-in. Trying a device code.",
  );
});
