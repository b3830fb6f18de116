import { deepStrictEqual, strictEqual } from "node:assert";
import * as fc from "fast-check";
import { readContent } from "./content.ts";

const plain = { attachments: [], widget_response: null, widget_update: null };
const file = { id: "f", blob_id: "b", name: "attachment", mime: "x/y", size: 3 };
const chat = (...attachments) => ({ kind: "chat.message", text: "t", attachments });
const response = { id: "r", ref: "w" };

const cases = [
  ["keeps other JSON as text", { a: 1 }, [], { text: `{"a":1}` }],
  [
    "keeps a chat message that has no text, less its attachments' keys",
    { kind: "chat.message", body: "hello", attachments: [{ id: "f", key_b64: "secret" }] },
    [],
    { text: `{"kind":"chat.message","body":"hello"}` },
  ],
  ["gives a bare attachment no text", { ...chat(), text: null }, [], { text: "" }],
  [
    "keeps an answer with no ref as text",
    { type: "widget.response", id: "r" },
    [],
    { text: `{"type":"widget.response","id":"r"}` },
  ],
  [
    "reads a cancellation",
    { type: "widget.response", ...response, cancelled: true },
    [],
    {
      text: "Widget cancelled",
      widget_response: { ...response, value: undefined, cancelled: true },
    },
  ],
  [
    "reads an update of any version",
    { type: "widget.update", v: 9, ...response, patch: { spec: { value: 2 } } },
    [],
    { text: "Widget update", widget_update: { ...response, patch: { spec: { value: 2 } } } },
  ],
  ["drops an attachment with no blob", chat(), [{ ...file, blob_id: null }], { text: "t" }],
  ["drops one that the frame does not list", chat(file), [], { text: "t" }],
  [
    "takes the blob from the frame, and only valid metadata from inside",
    chat({ id: "f", blob_id: "other", name: "n".repeat(513), mime: "a/b", size: -1 }),
    [file],
    { text: "t", attachments: [{ ...file, mime: "a/b" }] },
  ],
];

for (const [behaviour, content, listed, expected] of cases) {
  Deno.test(`readContent() ${behaviour}`, () => {
    deepStrictEqual(readContent(JSON.stringify(content), listed), { ...plain, ...expected });
  });
}

Deno.test("readContent() gives back any text or unknown JSON unchanged", async () => {
  await fc.assert(
    fc.property(
      fc.oneof(fc.string({ unit: "binary" }), fc.json()),
      fc.jsonValue(),
      (text, listed) => {
        strictEqual(readContent(text, listed).text, text);
      },
    ),
    { seed: 8 },
  );
});
