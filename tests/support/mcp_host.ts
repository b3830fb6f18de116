/** A host that speaks to a stdio MCP server line by line, so that tests see exactly what it sends. */

import { type Machine, type RunOptions, type Started, until } from "../../tools/machine.ts";

export class McpHost {
  readonly process: Started;
  readonly #messages = [];
  #read = 0;
  #nextId = 1;

  constructor(machine: Machine, flags: string[] = [], options: RunOptions = {}) {
    this.process = machine.start(["mcp", "passthrough", ...flags], options);
  }

  /** A pass-through that has finished its handshake. */
  static async open(machine: Machine, flags: string[] = [], options: RunOptions = {}) {
    const host = new McpHost(machine, flags, options);
    await host.initialize();
    return host;
  }

  /** Everything received so far. A line that is not JSON fails the test. */
  get messages() {
    const { stdout } = this.process;
    for (let end; (end = stdout.indexOf("\n", this.#read)) !== -1; this.#read = end + 1) {
      this.#messages.push(JSON.parse(stdout.slice(this.#read, end)));
    }
    return this.#messages;
  }

  send(message): Promise<void> {
    return this.process.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  receives(matches) {
    return until(
      () => this.messages.findLast(matches),
      () => `${matches} in:\n${this.process.stdout.slice(-2000)}${this.process.stderr}`,
    );
  }

  response(id) {
    return this.receives((message) => message.id === id && !message.method);
  }

  async request(method: string, params?) {
    const id = this.#nextId++;
    await this.send({ id, method, params });
    return await this.response(id);
  }

  async initialize(capabilities = {}) {
    const { result } = await this.request("initialize", {
      protocolVersion: "2025-11-25",
      capabilities,
      clientInfo: { name: "test-host", version: "1" },
    });
    await this.send({ method: "notifications/initialized" });
    return result;
  }

  async toolNames(): Promise<string[]> {
    return (await this.request("tools/list")).result.tools.map((tool) => tool.name);
  }

  /** The result's text, whether or not it is a tool error. */
  async call(name: string, input = {}, meta?): Promise<string> {
    const { result, error } = await this.request("tools/call", {
      name,
      arguments: input,
      _meta: meta,
    });
    if (error) throw new Error(error.message);
    return result.content.map((part) => part.text).join("");
  }

  /** What a hook of the plugin would print. */
  async hook(event: string, session: string, fields = {}) {
    const text = await this.call("papaya_hook", { event, session, ...fields });
    return text ? JSON.parse(text) : undefined;
  }

  async close() {
    await this.process.closeStdin();
    return await this.process.finished;
  }
}
