import { strictEqual } from "node:assert";
import { writeConnectedHome } from "../../tools/connected.ts";
import { connectedMachine } from "./connected_machine.ts";
import { fill, scriptedHosts } from "./scripted_hosts.ts";

/** A connected machine with a repository and the real `host`, "claude" or "codex". */
export async function realListener(host, files = { "a.txt": "a\n" }, options = {}) {
  const connected = connectedMachine({}, { harness: host });
  const { papaya, machine } = connected;
  const model = await scriptedHosts(machine, host, options);
  await fill(machine, files);
  const listen = ["listen", "--harness", host === "claude" ? "claude-code" : host];
  return {
    ...connected,
    model,
    listen,

    /** Works what is waiting, and expects the listener to exit 0. */
    async work(flags = [], runOptions = {}) {
      const finished = await machine.run([...listen, "--once", ...flags], runOptions);
      strictEqual(finished.code, 0, finished.stderr);
      return finished.stdout + finished.stderr;
    },

    /** The newest run first. */
    async jobs() {
      const { stdout } = await machine.run(["jobs", "--json"]);
      return stdout.trim().split("\n").map((line) => JSON.parse(line));
    },

    /** Connects a second agent, without making it the default. */
    connectAnother() {
      const other = papaya.connect({ agent: papaya.directory.addAgent("Other") });
      writeConnectedHome(machine.home, papaya, other, { harness: host });
      writeConnectedHome(machine.home, papaya, connected.connection, { harness: host });
      return other;
    },

    async [Symbol.asyncDispose]() {
      await connected[Symbol.asyncDispose]();
      await model[Symbol.asyncDispose]();
    },
  };
}
