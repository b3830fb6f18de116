import { deepStrictEqual, throws } from "node:assert";
import { parseFlags } from "./flags.ts";

const flags = {
  noBrowser: { help: "" },
  noInstall: { help: "" },
  quiet: { help: "", short: "q" },
  name: { help: "", value: "NAME" },
  match: { help: "", value: "REGEX", repeatable: true },
  maxJobs: { help: "", value: "N", number: "count" },
  harness: { help: "", choices: ["claude", "codex"] },
};
const parse = (argv) => parseFlags(flags, argv, "hint");
const defaults = parse([]).values;

const accepted = [
  [["--no-b", "-q"], { noBrowser: true, quiet: true }],
  [["--name=a=b", "--har", "codex"], { name: "a=b", harness: "codex" }],
  [["--name", "a", "--name", "b"], { name: "b" }],
  [["--match", "a", "--match=--b", "--max-jobs=3"], { match: ["a", "--b"], maxJobs: 3 }],
  [["--name=two\nlines"], { name: "two\nlines" }],
  [["--name="], { name: "" }],
  [["--name", "50%"], { name: "50%" }],
];
for (const [argv, expected] of accepted) {
  Deno.test(`parseFlags() reads ${JSON.stringify(argv)}`, () => {
    deepStrictEqual(parse(argv).values, { ...defaults, ...expected });
  });
}

const refused = [
  [["--no"], /could be --no-browser or --no-install/],
  [["--nope"], /Unknown or unexpected option: --nope/],
  [["--name"], /requires argument/],
  [["--quiet=no"], /takes no value/],
  [["--max-jobs", "1.5"], /cannot be "1.5"/],
  [["--harness", "vim"], /cannot be "vim"/],
];
for (const [argv, message] of refused) {
  Deno.test(`parseFlags() refuses ${argv.join(" ")}`, () => {
    throws(() => parse(argv), { message, exitCode: 2 });
  });
}
