import { strictEqual } from "node:assert";
import { knownSecrets, maskSecrets, PRIVATE_VARIABLES } from "./redact.ts";

const cases = [
  ["a token", { GH_TOKEN: "dummy-1234" }, "use dummy-1234 twice: dummy-1234", "use *** twice: ***"],
  ["a password in an address", { DB: "pg://me:dummy-1234@db/x" }, "me:dummy-1234@db", "me:***@db"],
  ["each line of a key", { A_KEY: "-----BEGIN\nAAAA1111BB\nCCCC2222DD" }, "CCCC2222DD", "***"],
  ["one that JSON escaped", { A_SECRET: 'dummy"1234' }, '"dummy\\"1234"', '"***"'],
  ["one in a query", { A_SECRET: "dummy/12+34" }, "?q=dummy%2F12%2B34", "?q=***"],
  ["the longer of two", { A_KEY: "dummy-12", B_KEY: "dummy-1234" }, "dummy-1234", "***"],
  ["a service's own", { ANY: "dummy-1234", [PRIVATE_VARIABLES]: "X,ANY" }, "dummy-1234", "***"],
  ["no other variable", { KEYBOARD: "dummy-1234" }, "dummy-1234", "dummy-1234"],
  ["no plain word", { POSTGRES_PASSWORD: "postgres" }, "start postgres", "start postgres"],
  ["no path", { SSH_AUTH_SOCK: "/run/user/agent" }, "/run/user/agent", "/run/user/agent"],
];

for (const [what, env, text, expected] of cases) {
  Deno.test(`maskSecrets() masks ${what}`, () => {
    strictEqual(maskSecrets(text, knownSecrets(env)), expected);
  });
}
