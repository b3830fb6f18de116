/**
 * The demo's stand-in for a coding agent. It knows the one bug in advance; everything that it does
 * about it is real.
 *
 * @module
 */

async function succeeds(program: string, ...args: string[]): Promise<boolean> {
  return (await new Deno.Command(program, { args }).output()).success;
}

async function testsPass(): Promise<boolean> {
  const pass = await succeeds(Deno.execPath(), "run", "--no-config", "total_test.js");
  console.log(`the test ${pass ? "passes" : "fails"}`);
  return pass;
}

/** Calls a Papaya tool as an MCP host would: over the stdio of the pass-through. */
async function callTool(name: string, input: Record<string, unknown>): Promise<void> {
  const relay = new Deno.Command(Deno.env.get("PAPAYA_AGENT_BIN")!, {
    args: ["mcp", "passthrough"],
    stdin: "piped",
    stdout: "piped",
  }).spawn();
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

await testsPass();
Deno.writeTextFileSync("total.js", Deno.readTextFileSync("total.js").replace("i = 1", "i = 0"));
console.log("edited total.js");
if (!await testsPass() || !await succeeds("git", "commit", "-am", "Count the first item")) {
  Deno.exit(1);
}
await callTool("create_work_item_comment", {
  work_item_id: Deno.env.get("PAPAYA_WORK_ITEM_ID"),
  content: "Fixed: the loop started at the second item. The test passes now.",
});
console.log("committed, and commented through the pass-through");
