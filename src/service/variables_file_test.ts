import { deepStrictEqual, throws } from "node:assert";
import { Buffer } from "node:buffer";
import { readVariables } from "./variables_file.ts";

const cases = [
  ["a # inside a value", "A=pa#ss\nB=#1", { A: "pa#ss", B: "#1" }],
  ["comments", "# Keys\nA=1 # the first\nB='2 # two' #2\nC= # none", {
    A: "1",
    B: "2 # two",
    C: "",
  }],
  ["every line end", "\ufeffA=1\rB=2\r\nC=3\n", { A: "1", B: "2", C: "3" }],
  ["spaces and export", '  export A = " a b "\t', { A: " a b " }],
  ["signs that a shell would expand", "A=$B\\n'c'==", { A: "$B\\n'c'==" }],
  ["a quote that is not closed", 'A=1\nB="secret\nC="3"', /Line 2 .* has a quote/],
  ["text after a quote", 'A="secret"s', /Line 1 .* has a quote/],
  ["curly quotes", "A=“secret”", /Line 1 .* has a quote/],
  ["a # that could be either", "A=secret #1", /Line 1 .* may start a comment/],
  ["a value that was wrapped", "A=1\nsecret", /Line 2 .* sets no variable/],
  ["UTF-16", Buffer.from("\ufeffA=secret", "utf16le"), /Line 1 .* not UTF-8/],
  ["UTF-16 with no mark", Buffer.from("# x\nA=secret", "utf16le"), /Line 2 .* not UTF-8/],
  ["Latin-1", Buffer.from("A=secreté", "latin1"), /Line 1 .* not UTF-8/],
];

for (const [input, content, expected] of cases) {
  const isRefused = expected instanceof RegExp;
  Deno.test(`readVariables() ${isRefused ? "refuses" : "reads"} ${input}`, () => {
    const path = Deno.makeTempFileSync();
    try {
      Deno.writeFileSync(path, Buffer.from(content));
      if (!isRefused) return deepStrictEqual(readVariables(path), expected);
      throws(
        () => readVariables(path),
        ({ message }) => expected.test(message) && !/secret/.test(message),
      );
    } finally {
      Deno.removeSync(path);
    }
  });
}
