/**
 * The demo's stand-in for Claude Code, which speaks its `stream-json` protocol. It knows the bug
 * and the comment in advance; everything that it does about them is real.
 *
 * @module
 */

import process from "node:process";
import { createInterface } from "node:readline";

type Json = Record<string, unknown>;

function say(line: Json): void {
  console.log(JSON.stringify(line));
}

/** Runs a command, and shows that as a call of the Bash tool. */
async function shell(program: "deno" | "git", ...args: string[]): Promise<void> {
  const id = crypto.randomUUID();
  const command = [program, ...args].map((word) => word.includes(" ") ? `'${word}'` : word).join(
    " ",
  );
  say({ type: "assistant", message: { content: [{ id, name: "Bash", input: { command } }] } });
  const path = program === "deno" ? Deno.execPath() : program;
  const { code, stdout } = await new Deno.Command(path, { args }).output();
  const content = (code ? `Exit code ${code}\n` : "") + new TextDecoder().decode(stdout);
  say({ type: "user", message: { content: [{ tool_use_id: id, is_error: code > 0, content }] } });
}

function edit(file_path: string, change: (text: string) => string): void {
  say({ type: "assistant", message: { content: [{ name: "Edit", input: { file_path } }] } });
  Deno.writeTextFileSync(file_path, change(Deno.readTextFileSync(file_path)));
}

/** Calls a Papaya tool as an MCP host would: over the stdio of the server that it was given. */
async function callTool(name: string, input: Json): Promise<void> {
  const settings = Deno.readTextFileSync(Deno.args[Deno.args.indexOf("--mcp-config") + 1]!);
  const { command, args, env } = JSON.parse(settings).mcpServers.papaya;
  const relay = new Deno.Command(command, { args, env, stdin: "piped", stdout: "piped" }).spawn();
  const requests = relay.stdin.getWriter();
  const answers = relay.stdout.pipeThrough(new TextDecoderStream()).getReader();
  const send = (message: object): Promise<void> =>
    requests.write(new TextEncoder().encode(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`));
  const ask = async (method: string, params: object): Promise<void> => {
    await send({ id: method, method, params });
    let answer = "";
    while (!answer.endsWith("\n")) answer += (await answers.read()).value ?? "\n";
    const { result } = JSON.parse(answer);
    if (!result || result.isError) throw new Error(`${method} failed: ${answer}`);
  };

  const clientInfo = { name: "demo", version: "1" };
  await ask("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo });
  await send({ method: "notifications/initialized" });
  await ask("tools/call", { name, arguments: input });
  await requests.close();
  await relay.status;
}

async function fix(): Promise<void> {
  const tools = ["mcp__papaya__papaya_finish"];
  say({ type: "system", subtype: "init", session_id: crypto.randomUUID(), tools });
  await shell("deno", "run", "total_test.js");
  edit("total.js", (text) => text.replace("i = 1", "i = 0"));
}

async function finishWithComment(): Promise<void> {
  edit("total_test.js", (text) => `${text}if (total([]) !== 0) throw new Error("not empty");\n`);
  await shell("deno", "run", "total_test.js");
  await shell("git", "commit", "-qam", "Count the first item");
  const summary = "The loop started at the second item. An empty cart is tested too.";
  await callTool("papaya_finish", { outcome: "done", summary });
  say({ type: "result", is_error: false });
  say({ type: "system", subtype: "session_state_changed", state: "idle" });
}

const steps = [fix, finishWithComment];
let working = Promise.resolve();
for await (const line of Deno.args.includes("--print") ? createInterface(process.stdin) : []) {
  const { type, uuid, request_id } = JSON.parse(line);
  if (type === "control_request") say({ type: "control_response", response: { request_id } });
  if (type !== "user") continue;
  say({ type: "command_lifecycle", command_uuid: uuid, state: "started" });
  working = working.then(steps.shift());
}
