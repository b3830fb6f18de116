import { strictEqual, throws } from "node:assert";
import { apiUrlForToken, requestedApiUrl, socketBaseUrl } from "./endpoints.ts";

const chosen = [
  [{}, undefined],
  [{ LOCAL_PAPAYA: "TRUE" }, "http://localhost:5173"],
  [{ LOCAL_PAPAYA: "1" }, undefined],
  [{ PAPAYA_ENV: "Staging", LOCAL_PAPAYA: "true" }, "https://api-staging.trypapaya.ai"],
  [{ PAPAYA_API_URL: " https://a.test/base/ ", PAPAYA_ENV: "prod" }, "https://a.test/base"],
  [{ PAPAYA_API_URL: "http://[::1]:80" }, "http://[::1]"],
];
for (const [env, expected] of chosen) {
  Deno.test(`requestedApiUrl() reads ${JSON.stringify(env)}`, () => {
    strictEqual(requestedApiUrl(env), expected);
  });
}

const refused = [
  { PAPAYA_ENV: "test" },
  ...[
    "a.test",
    "http://a.test",
    "http://localhost.a.test",
    "https://u:p@a.test",
    "https://a.test?x",
  ]
    .map((PAPAYA_API_URL) => ({ PAPAYA_API_URL })),
];
for (const env of refused) {
  Deno.test(`requestedApiUrl() refuses ${JSON.stringify(env)}`, () => {
    throws(() => requestedApiUrl(env), { exitCode: 2, code: "invalid_endpoint" });
  });
}

Deno.test("a token's server is its issuer, and asking for another is refused", () => {
  strictEqual(apiUrlForToken({}, "https://a.test"), "https://a.test");
  throws(() => apiUrlForToken({ PAPAYA_ENV: "prod" }, "https://a.test"), { exitCode: 2 });
});

Deno.test("the socket follows the API unless it is given an address of its own", () => {
  strictEqual(socketBaseUrl({}, "https://a.test/base"), "wss://a.test/base");
  strictEqual(socketBaseUrl({ PAPAYA_WS_URL: "wss://b.test/" }, "https://a.test"), "wss://b.test");
  throws(() => socketBaseUrl({ PAPAYA_WS_URL: "ws://b.test" }, "https://a.test"), { exitCode: 2 });
});
