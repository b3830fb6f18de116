import { join } from "pathe";
import { startPapaya } from "../../tools/local-papaya/mod.ts";
import { Machine, type RunOptions, type Started } from "../../tools/machine.ts";

export function configOf(machine: Machine) {
  return JSON.parse(Deno.readTextFileSync(join(machine.home, "config.json")));
}

/** Opens the link that a sign-in has printed, as the person would. */
export async function approve(started: Started): Promise<URL> {
  const [link] = await started.shows(/http\S+\/(cli\/authorize|device)\?\S+(?=\s)/);
  await (await fetch(link)).text();
  return new URL(link);
}

/** A stand-in server, and a machine that has never signed in to it. */
export function newMachine(settings = {}, env = {}) {
  const papaya = startPapaya(settings);
  const machine = new Machine({ PAPAYA_API_URL: papaya.url, ...env });
  const credentials = `${papaya.user.email}\n${papaya.user.password}\n`;
  /** `answers` follow the email and password on stdin. */
  const withPassword = (args: string[], answers = "", options: RunOptions = {}) =>
    machine.run(args, { stdin: credentials + answers, ...options });
  return {
    papaya,
    machine,
    withPassword,
    connect: (...flags: string[]) =>
      withPassword(["connect", "--password", "--no-install", ...flags]),
    config: () => configOf(machine),
    /** Whether the server takes this connection token. */
    works: (token: string) => papaya.directory.connectionFor(token) !== undefined,
    async [Symbol.asyncDispose]() {
      await machine[Symbol.asyncDispose]();
      await papaya[Symbol.asyncDispose]();
    },
  };
}

/** The same, at the one local address that Python 0.9.0 can be pointed at. */
export function newMachineForPython() {
  return newMachine({ port: 5173 }, { PAPAYA_API_URL: undefined, LOCAL_PAPAYA: "true" });
}

/** Every file below a folder, by its full path, with its text. */
export function filesIn(folder: string): Record<string, string> {
  return Object.assign(
    {},
    ...Array.from(Deno.readDirSync(folder), ({ name, isDirectory }) => {
      const path = join(folder, name);
      return isDirectory ? filesIn(path) : { [path]: Deno.readTextFileSync(path) };
    }),
  );
}
