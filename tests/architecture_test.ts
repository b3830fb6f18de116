import { deepStrictEqual, ok } from "node:assert";
import { globSync } from "node:fs";
import { dirname, join, relative } from "pathe";
import { DIST, ROOT } from "../tools/build.ts";

/** A folder may import only those after it. */
const LAYERS = (
  "cli doctor service mcp hooks listener sessions jobs hosts signin agent papaya " +
  "home install inbox lib"
).split(" ");
/** These may import only what is listed, whatever comes after them. */
const RESTRICTED = {
  pacerelle: ["inbox", "lib"],
  papaya: ["lib"],
  home: ["lib"],
  install: ["lib"],
};

const SOURCE = join(ROOT, "src");
const layerOf = (path) => relative(SOURCE, path).split("/")[0];

Deno.test("imports point down the layers, and never into tools or tests", () => {
  const files = globSync("*/**/*.ts", { cwd: SOURCE }).filter((file) => !file.endsWith("_test.ts"));
  const upward = files.map((file) => join(SOURCE, file)).flatMap((file) => {
    const from = layerOf(file);
    ok(from in RESTRICTED || LAYERS.includes(from), `${from} has no place in the layers`);
    const allowed = [from, ...RESTRICTED[from] ?? LAYERS.slice(LAYERS.indexOf(from))];
    return [...Deno.readTextFileSync(file).matchAll(/(?:from |import\()"(\.[^"]+\.ts)"/g)]
      .filter(([, target]) => from in RESTRICTED || !target.endsWith("hosts/registry.ts"))
      .filter(([, target]) => !allowed.includes(layerOf(join(dirname(file), target))))
      .map(([, target]) => `${relative(SOURCE, file)} imports ${target}`);
  });
  deepStrictEqual(upward, []);
});

/** Types count. A dynamic import does not, as it leads to another bundle. */
function importsOf(file) {
  return [...Deno.readTextFileSync(file).matchAll(/from "(\.[^"]+\.ts)"/g)]
    .map(([, target]) => join(dirname(file), target));
}

Deno.test("no imports form a circle", () => {
  const seen = new Set();
  const circlesFrom = (file, path) => {
    if (path.includes(file)) return [path.slice(path.indexOf(file)).join(" > ")];
    if (seen.has(file)) return [];
    seen.add(file);
    return importsOf(file).flatMap((next) => circlesFrom(next, [...path, file]));
  };
  const files = globSync("**/*.ts", { cwd: SOURCE }).map((file) => join(SOURCE, file));
  deepStrictEqual(files.flatMap((file) => circlesFrom(file, [])), []);
});

Deno.test("the registry of hosts brings in only their traits", () => {
  const reached = new Set([join(SOURCE, "hosts/registry.ts")]);
  for (const file of reached) importsOf(file).forEach((next) => reached.add(next));
  const others = [...reached].map((file) => relative(SOURCE, file))
    .filter((file) => !/^hosts\/(\w+\/)?host\.ts$/.test(file));
  deepStrictEqual(others, ["hosts/registry.ts", "lib/env.ts"]);
});

Deno.test("the bundles on a hot path load no Node module, and stay small", () => {
  const budgetsKb = {
    main: 2,
    hooks: 30,
    guard: 78,
    hook: 92,
    serve: 135,
    serve_job: 112,
    commands: 200,
  };
  for (const [name, budget] of Object.entries(budgetsKb)) {
    const code = Deno.readTextFileSync(join(DIST, `${name}.js`));
    deepStrictEqual(code.match(/from\s*"node:\w+"/g), null, name);
    ok(code.length < budget * 1024, `${name}.js is ${code.length} bytes`);
  }
});

Deno.test("the listener and its screens start with no Node module but SQLite", () => {
  for (const name of ["listen", "screens", "ledgers"]) {
    const code = Deno.readTextFileSync(join(DIST, `${name}.js`));
    deepStrictEqual(code.match(/from\s*"node:(?!sqlite)[^"]+"/g), null, name);
  }
});

Deno.test("only our own modules split paths and quote words", () => {
  const users = globSync("**/*.ts", { cwd: SOURCE }).filter((file) =>
    !file.endsWith("_test.ts") &&
    /from "(pathe|shlex|node:path)"/.test(Deno.readTextFileSync(join(SOURCE, file)))
  );
  deepStrictEqual(users.map((file) => join(file)), ["lib/shell.ts"]);
});

Deno.test("no bundle contains a stand-in server", () => {
  const bundles = globSync("**/*.js", { cwd: DIST });
  deepStrictEqual(
    bundles.filter((file) => /Injected fault/.test(Deno.readTextFileSync(join(DIST, file)))),
    [],
  );
});

Deno.test("no test uses a check that is weaker than it looks", () => {
  const traps = [
    // Deno's named exports of this module compare loosely.
    /from "node:assert\/strict"/,
    // Nothing waits for the verdict.
    /^\s*fc\.assert\(/m,
  ];
  const trapped = globSync("{src,tests,tools}/**/*.ts", { cwd: ROOT })
    .filter((file) => traps.some((trap) => trap.test(Deno.readTextFileSync(join(ROOT, file)))));
  deepStrictEqual(trapped, []);
});
