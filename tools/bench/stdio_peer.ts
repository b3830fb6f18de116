/** A stdio MCP server under measurement, behind a client that adds as little as it can. @module */

import { LineSplitter } from "../../src/lib/lines.ts";
import type { Json } from "../local-papaya/http.ts";
import type { Machine } from "../machine.ts";

export const HELLO = {
  protocolVersion: "2025-06-18",
  capabilities: {},
  clientInfo: { name: "bench", version: "1" },
};

export class StdioPeer implements AsyncDisposable {
  readonly pid: number;
  readonly #child: Deno.ChildProcess;
  readonly #input: WritableStreamDefaultWriter<Uint8Array>;
  readonly #waiting = new Map<number, (response: Json) => void>();
  readonly #encoder = new TextEncoder();
  #nextId = 1;

  private constructor(machine: Machine, [program, ...args]: readonly string[]) {
    this.#child = new Deno.Command(program!, {
      args,
      cwd: machine.work,
      env: machine.environment(),
      clearEnv: true,
      stdin: "piped",
      stdout: "piped",
      stderr: "null",
    }).spawn();
    this.pid = this.#child.pid;
    this.#input = this.#child.stdin.getWriter();
    this.#read();
  }

  /** Starts `argv` and shakes hands with it. */
  static async open(machine: Machine, argv: readonly string[]): Promise<StdioPeer> {
    const peer = new StdioPeer(machine, argv);
    await peer.request("initialize", HELLO);
    peer.#send({ method: "notifications/initialized" });
    return peer;
  }

  async request(method: string, params: Json = {}): Promise<Json> {
    const id = this.#nextId++;
    const { result, error } = await new Promise<Json>((resolve) => {
      this.#waiting.set(id, resolve);
      this.#send({ id, method, params });
    });
    if (error || result.isError) throw new Error(JSON.stringify(error ?? result));
    return result;
  }

  async call(name: string, input: Json = {}): Promise<string> {
    return (await this.request("tools/call", { name, arguments: input })).content[0].text;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    Deno.kill(this.pid, "SIGKILL");
    await this.#child.status;
  }

  #send(message: Json): void {
    this.#input.write(this.#encoder.encode(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`));
  }

  async #read(): Promise<void> {
    const lines = new LineSplitter(Infinity, (line) => {
      const message = JSON.parse(line);
      if (message.method) return;
      this.#waiting.get(message.id)?.(message);
      this.#waiting.delete(message.id);
    });
    const decoder = new TextDecoder();
    for await (const chunk of this.#child.stdout) {
      lines.push(decoder.decode(chunk, { stream: true }));
    }
    for (const resolve of this.#waiting.values()) resolve({ error: "The server ended." });
  }
}
