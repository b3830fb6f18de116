/**
 * An MCP host's side of `pacerelle-mcp`: the SDK's client, on the built executable.
 *
 * @module
 */

// @ts-types="@modelcontextprotocol/sdk/client"
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
// @ts-types="@modelcontextprotocol/sdk/client/stdio"
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { join } from "pathe";
import { launcherName } from "../../src/lib/platform.ts";
import { DIST } from "../build.ts";
import { type Machine, until } from "../machine.ts";

/** The executable under test. A release points this at the compiled binary. */
export const PACERELLE_MCP: string = Deno.env.get("PACERELLE_TEST_EXECUTABLE") ??
  join(DIST, launcherName("pacerelle-mcp"));

// deno-lint-ignore no-explicit-any -- callers check the fields that they use.
type Json = any;

export class Assistant implements AsyncDisposable {
  readonly client: Client = new Client({ name: "assistant", version: "1" });
  stderr = "";
  readonly #transport: StdioClientTransport;
  readonly #closed = new Promise<void>((resolve) => this.client.onclose = resolve);

  private constructor(machine: Machine, flags: string[], program: string) {
    this.#transport = new StdioClientTransport({
      ...machine.server(program, flags),
      stderr: "pipe",
    });
    this.#transport.stderr!.on("data", (chunk) => this.stderr += chunk);
  }

  static async start(
    machine: Machine,
    args: string[] = [],
    command = PACERELLE_MCP,
  ): Promise<Assistant> {
    const assistant = new Assistant(machine, args, command);
    await assistant.client.connect(assistant.#transport).catch((cause) => {
      throw new Error(`pacerelle-mcp did not start: ${assistant.stderr}`, { cause });
    });
    return assistant;
  }

  static async connected(...start: Parameters<typeof Assistant.start>): Promise<Assistant> {
    const assistant = await Assistant.start(...start);
    await assistant.statusWhere((status) => status.connection === "connected");
    return assistant;
  }

  get pid(): number {
    return this.#transport.pid!;
  }

  /** The first part of a tool's result, parsed. */
  async call(...call: Parameters<Assistant["content"]>): Promise<Json> {
    return JSON.parse((await this.content(...call))[0].text);
  }

  /** A tool's result. A tool error is thrown. */
  async content(
    name: string,
    input: Record<string, unknown> = {},
    signal?: AbortSignal,
  ): Promise<Json[]> {
    const result: Json = await this.client.callTool({ name, arguments: input }, undefined, {
      signal,
    });
    if (result.isError) throw new Error(result.content[0].text);
    return result.content;
  }

  /** The whole text of a message that was shown truncated. */
  async wholeText(messageId: string): Promise<string> {
    let text = "";
    for (let offset = 0; offset !== null;) {
      const page = await this.call("read_message", { messageId, offset });
      text += page.content;
      offset = page.next_offset;
    }
    return text;
  }

  async read(uri: string): Promise<Json> {
    const result: Json = await this.client.readResource({ uri });
    return JSON.parse(result.contents[0].text);
  }

  statusWhere(condition: (status: Json) => unknown): Promise<Json> {
    let status: Json;
    return until(
      async () => condition(status = await this.call("get_status")) && status,
      () => `${condition} in ${JSON.stringify(status)}\n${this.stderr}`,
    );
  }

  /** Waits for the oldest pending request, and marks it processed. */
  async take(): Promise<Json> {
    const { messages: [message] } = await this.call("wait_for_messages", { limit: 1 });
    if (!message) throw new Error(`No message came.\n${this.stderr}`);
    await this.call("mark_processed", { messageId: message.id });
    return message;
  }

  async kill(): Promise<void> {
    Deno.kill(this.pid, "SIGKILL");
    await this.#closed;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.client.close();
    await this.#closed;
  }
}
