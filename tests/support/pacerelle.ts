import { globSync } from "node:fs";
import { Assistant, PACERELLE_MCP } from "../../tools/local-pacerelle/assistant.ts";
import { LocalPacerelle } from "../../tools/local-pacerelle/gateway.ts";
import { Person } from "../../tools/local-pacerelle/people.ts";
import { Machine } from "../../tools/machine.ts";

/** A stand-in gateway and a machine that points at it. All that it starts ends with it. */
export function pacerelle() {
  const stack = new AsyncDisposableStack();
  const gateway = stack.use(new LocalPacerelle());
  const machine = stack.use(new Machine(gateway.env));
  const storeRoot = `${machine.userHome}/.pacerelle/mcp`;
  return {
    gateway,
    machine,
    storeRoot,
    storeFile: (name) => `${storeRoot}/${globSync(`*/*/${name}`, { cwd: storeRoot })[0]}`,
    person: (options?) => new Person(gateway, options),
    start: async (...args) => stack.use(await Assistant.start(machine, args)),
    connected: async (...args) => stack.use(await Assistant.connected(machine, args)),
    run: (args = [], options = {}) => machine.run(args, { program: PACERELLE_MCP, ...options }),
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}

/** The files under `folder` that hold `text` as UTF-8, UTF-16, hex or base64 at any alignment. */
export function filesHolding(folder: string, text: string): string[] {
  const bytes = new TextEncoder().encode(text);
  const forms = [
    text,
    [...text].join("\0"),
    bytes.toHex(),
    ...[0, 1, 2].map((skip) => bytes.subarray(skip).toBase64().slice(0, -4)),
  ];
  return Array.from(Deno.readDirSync(folder)).flatMap(({ name, isDirectory }) => {
    const path = `${folder}/${name}`;
    if (isDirectory) return filesHolding(path, text);
    const content = new TextDecoder("latin1").decode(Deno.readFileSync(path));
    return forms.some((form) => content.includes(form)) ? [path] : [];
  });
}
