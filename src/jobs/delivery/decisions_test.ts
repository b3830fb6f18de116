import { deepStrictEqual, strictEqual } from "node:assert";
import { Buffer } from "node:buffer";
import { addressOf } from "../../lib/git.ts";
import { answerOf, limitWaitMs } from "./gh.ts";
import { isCiDefinition } from "./hold_back.ts";
import { reviewLink } from "./remote.ts";
import { SecretFinder } from "./secrets.ts";

Deno.test("addressOf() reads each of git's spellings", () => {
  const cases = {
    "https://github.com/acme/shop": "github.com acme/shop false",
    "https://me:p@ss@GitHub.com:8443/acme/shop.git/": "github.com acme/shop false",
    "git@github.com:acme/shop.js.git": "github.com acme/shop.js true",
    "ssh://git@ssh.github.com:443/acme/shop.git": "ssh.github.com acme/shop true",
    "work:group/team/shop": "work group/team/shop true",
    "file:///srv/shop.git": "",
    "/srv/a:b/shop.git": "",
    "C:/shop": "",
  };
  for (const [url, expected] of Object.entries(cases)) {
    strictEqual(Object.values(addressOf(url) ?? {}).join(" "), expected, url);
  }
});

Deno.test("reviewLink() takes only the remote's link for the branch", () => {
  const cases = [
    [
      "remote:   https://f.example/new?source=papaya%2Fa  \n",
      "https://f.example/new?source=papaya%2Fa",
    ],
    [
      "remote: https://f.example/alerts\nremote: https://f.example/pull/new/papaya/a\n",
      "https://f.example/pull/new/papaya/a",
    ],
    ["To https://f.example/papaya/a.git\n", undefined],
    ["remote: https://me:pw@f.example/pull/1\n", undefined],
  ];
  for (const [printed, link] of cases) strictEqual(reviewLink(printed, "papaya/a"), link);
});

Deno.test("isCiDefinition() knows CI's files from their neighbours", () => {
  const definitions = [
    ".github",
    ".GitHub/Workflows/a.yml",
    "tools/action.yaml",
    ".gitlab-ci.yml",
    "app/Jenkinsfile",
    ".circleci/config.yml",
  ];
  const others = [".github/CODEOWNERS", ".github/workflows.md", "transaction.yml", "docs/ci.md"];
  deepStrictEqual([...definitions, ...others].filter(isCiDefinition), definitions);
});

Deno.test("SecretFinder finds a secret that two pieces share", () => {
  const finder = new SecretFinder(["open-sesame", "other-secret"]);
  for (const piece of ["say op", "en-", "sesame now"]) finder.read(piece);
  deepStrictEqual([...finder.found.keys()], ["open-sesame"]);
});

Deno.test("SecretFinder finds a secret in base64, hex and UTF-16, wrapped or not", () => {
  const secret = "open?sesame>>123";
  const cases = [
    ...["", "a", "me:"].flatMap((before) => [
      [Buffer.from(`${before}${secret}\n`).toString("base64").replace(/.{8}/g, "$&\r\n"), 1],
      [Buffer.from(`${before}:${secret}`).toString("base64url"), 1],
    ]),
    [Buffer.from(secret).toString("hex"), 1],
    [Buffer.from(secret).toString("hex").toUpperCase(), 1],
    [Buffer.from(secret, "utf16le").toString(), 1],
    [Buffer.from("open?barley>>123").toString("base64"), 0],
  ];
  for (const [text, count] of cases) {
    const finder = new SecretFinder([secret]);
    finder.read(text);
    strictEqual(finder.found.size, count, text);
  }
});

Deno.test("limitWaitMs() waits as GitHub's documentation says", () => {
  const spent =
    "Date: Thu, 01 Jan 1970 00:01:40 GMT\r\nX-Ratelimit-Remaining: 0\r\nX-Ratelimit-Reset: 400\r\n";
  const cases = [
    [200, "X-Ratelimit-Remaining: 9\r\nX-Ratelimit-Reset: 400\r\n", "", 0, 0],
    [200, spent, "", 0, 300_000],
    [403, spent, "API rate limit exceeded", 0, 300_000],
    [429, "Etag: a\r\nRetry-After: 7\r\n", "", 0, 7000],
    [403, "", "a secondary rate limit", 0, 60_000],
    [429, "", "", 2, 240_000],
    [403, "", "Resource not accessible", 0, 0],
  ];
  for (const [status, headers, body, limits, ms] of cases) {
    const answer = answerOf(`HTTP/2.0 ${status} Words\n${headers}\r\n${body}`);
    strictEqual(limitWaitMs(answer, 5, limits), ms, `${status} ${headers}`);
  }
});
