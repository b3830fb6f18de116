/**
 * Lets a job reach a port of this machine. On Linux each command has a network of its own, so a
 * forwarder in there passes the port to a Unix socket, and we pass that socket to the real port.
 *
 * @module
 */

import { readText } from "../../lib/files.ts";
import { join } from "../../lib/paths.ts";
import { quote } from "../../lib/shell.ts";

/** How the kernel's tables of sockets spell a port that is being listened on. */
function listening(port: number): string {
  return `:${port.toString(16).toUpperCase().padStart(4, "0")} 0+:0000 0A`;
}

export function isListening(port: number): boolean {
  const tables = ["tcp", "tcp6"].map((name) => readText(`/proc/net/${name}`) ?? "");
  return new RegExp(listening(port)).test(tables.join());
}

/** The paths of the Unix sockets that are open on this machine. */
export function machineSockets(): string[] {
  return [...(readText("/proc/net/unix") ?? "").matchAll(/^\S+(?: +\S+){6} (\/.*)$/gm)]
    .map(([, path]) => path!);
}

/** A socket's path has 107 bytes at most, and Linux's sandboxes need 62 of them below `folder`. */
export function leavesRoomForSockets(folder: string): boolean {
  return Deno.build.os !== "linux" || new TextEncoder().encode(folder).length <= 45;
}

async function pass(inside: Deno.Conn, port: number, signal: AbortSignal): Promise<void> {
  using _inside = inside;
  using outside = await Deno.connect({ hostname: "127.0.0.1", port })
    .catch(() => Deno.connect({ hostname: "::1", port }));
  // One side may finish sending and still wait for the other's answer.
  const pipe = async (from: Deno.Conn, to: Deno.Conn): Promise<void> => {
    await from.readable.pipeTo(to.writable, { preventClose: true, signal });
    await to.closeWrite();
  };
  await Promise.all([pipe(inside, outside), pipe(outside, inside)]);
}

/** `startup` is the shell's line that starts the forwarder. `folder` is one that it can read. */
export function forwardPort(port: number, folder: string): Disposable & { startup: string } {
  const name = `port-${port}`;
  const listener = Deno.listen({ transport: "unix", path: join(folder, name) });
  const closing = new AbortController();
  (async () => {
    for await (const inside of listener) pass(inside, port, closing.signal).catch(() => {});
  })().catch(() => {});

  const forwarder = `socat -t 60 TCP4-LISTEN:${port},bind=127.0.0.1,reuseaddr,fork UNIX:${name}`;
  const isReady = `grep -Eq '${listening(port)}' /proc/net/tcp`;
  return {
    startup: `(cd ${quote(folder, "sh")}; ${forwarder} & ` +
      `until ${isReady} || ! kill -0 $!; do sleep 0.01; done) </dev/null >/dev/null 2>&1`,
    [Symbol.dispose]() {
      listener.close();
      closing.abort();
    },
  };
}
