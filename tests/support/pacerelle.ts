import { globSync } from "node:fs";
import { Assistant, PACERELLE_MCP } from "../../tools/local-pacerelle/assistant.ts";
import { LibsignalCipher } from "../../tools/local-pacerelle/cipher.ts";
import { LocalPacerelle } from "../../tools/local-pacerelle/gateway.ts";
import { Person } from "../../tools/local-pacerelle/people.ts";
import { Machine, until } from "../../tools/machine.ts";
import { faultyLink } from "./pacerelle_link.ts";

/** A stand-in gateway and a machine that points at it. All that it starts ends with it. */
export function pacerelle(options?) {
  const stack = new AsyncDisposableStack();
  const gateway = stack.use(new LocalPacerelle(options));
  const machine = stack.use(new Machine(gateway.env));
  const storeRoot = `${machine.userHome}/.pacerelle/mcp`;
  const { identity } = new LibsignalCipher().save();
  return {
    gateway,
    machine,
    storeRoot,
    storeFile: (name) => `${storeRoot}/${globSync(`*/*/${name}`, { cwd: storeRoot })[0]}`,
    /** All of these have one identity key. */
    person: (options?) =>
      new Person(gateway, {
        ...options,
        cipher: options?.cipher ?? new LibsignalCipher({ identity }),
      }),
    /** Writes in the same name as `person`, with a key of its own. */
    impostor: (options?) => new Person(gateway, options),
    link: async () => stack.use(await faultyLink(gateway)),
    allAcknowledged: () => until(() => gateway.unacknowledged.size === 0),
    start: async (...args) => stack.use(await Assistant.start(machine, args)),
    connected: async (...args) => stack.use(await Assistant.connected(machine, args)),
    /** A server whose disk can be made to seem full, on Linux. */
    async withLimitedFiles() {
      const program = machine.script("limited", `trap '' XFSZ; exec "${PACERELLE_MCP}"`);
      const assistant = stack.use(await Assistant.connected(machine, [], program));
      const limitFiles = (bytes) =>
        machine.run([`--pid=${assistant.pid}`, `--fsize=${bytes}:`], { program: "prlimit" });
      return { assistant, limitFiles };
    },
    run: (args = [], options = {}) => machine.run(args, { program: PACERELLE_MCP, ...options }),
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}

/** Waits until the frame `id` is listed as refused, and returns the reason. */
export async function refusalOf(assistant, id) {
  const named = (status) => status.refused_frames.find((frame) => frame.id === id);
  return named(await assistant.statusWhere(named)).reason;
}

export const texts = (messages) => messages.map((message) => message.text);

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
