import { deepStrictEqual, rejects } from "node:assert";
import { Http } from "./http.ts";

const cases = [
  [{ error: "Blocked by policy" }, false],
  [{ success: false }, false],
  [{ captive: true }, false],
  [{ ok: true, error: null }, true],
  [{ id: "job-1", error: "It timed out" }, true],
  [{ status: "failed", error: "Tests fail" }, true],
];

for (const [answer, isBelieved] of cases) {
  const verdict = isBelieved ? "is Papaya's" : "is a proxy's";
  Deno.test(`${JSON.stringify(answer)}, to a result whose tests fail, ${verdict}`, async () => {
    const fetch = () => Promise.resolve(Response.json(answer));
    const request = new Http({ apiUrl: "http://127.0.0.1:9", fetch })
      .request("POST", "/complete", { body: { error: "Tests fail" } });
    if (isBelieved) deepStrictEqual(await request, answer);
    else await rejects(request, /not Papaya's answer/);
  });
}
