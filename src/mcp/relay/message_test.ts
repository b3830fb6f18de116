import { strictEqual } from "node:assert";
import * as fc from "fast-check";
import { idAtEitherEnd, parseMessage } from "./message.ts";

const id = fc.oneof(fc.integer(), fc.string({ unit: "binary", maxLength: 10 }));
const params = fc.dictionary(fc.constantFrom("id", "a"), fc.jsonValue({ maxDepth: 2 }));

Deno.test("a message's id is found from its ends alone, and never mistaken for an inner one", async () => {
  await fc.assert(
    fc.property(id, params, fc.constantFrom("first", "last", "absent"), (id, params, place) => {
      const rest = { method: "m", params: { ...params, last: { id: 99 } } };
      const members = {
        first: { jsonrpc: "2.0", id, ...rest },
        last: { ...rest, id, jsonrpc: "2.0" },
      };
      const text = JSON.stringify(members[place] ?? rest);
      strictEqual(idAtEitherEnd(text, text), place === "absent" ? undefined : JSON.stringify(id));
    }),
    { seed: 5, numRuns: 300 },
  );
});

Deno.test("a message spread over lines becomes one line that means the same", async () => {
  await fc.assert(
    fc.property(id, params, (id, params) => {
      const value = { id, method: "m", params };
      const message = parseMessage(JSON.stringify(value, null, 1).replaceAll("\n", "\r\n"));
      strictEqual(/[\r\n]/.test(message.text), false);
      strictEqual(JSON.stringify(JSON.parse(message.text)), JSON.stringify(value));
      strictEqual(message.id, JSON.stringify(id));
    }),
    { seed: 5, numRuns: 200 },
  );
});
