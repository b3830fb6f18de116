/**
 * A model that says what a test tells it to, in the wire formats of both Claude Code and Codex.
 *
 * A step is one of:
 *
 * - `{ say: "text" }`, which ends the turn
 * - `{ shell: "command" }`
 * - `{ papaya: "post_message", input }`, a tool of the `papaya` server
 * - `{ tool: "Read", input }`, any tool by the host's own name for it
 * - `{ status: 429, body, headers }`, a failure of the API
 * - `{ say, cut: true }`, a reply that breaks off before its end
 * - `{ fail: error }`, a stream that holds only an error event
 * - `{ say, stop: "refusal" }`, a reply with that `stop_reason`, for Claude Code
 * - `{ hang: true }`, no reply for as long as the model lasts
 * - a function from the request to a step, which may be async
 *
 * @module
 */

function claudeEvents(step, id, prefix) {
  const name = step.papaya ? prefix + step.papaya : step.shell ? "Bash" : step.tool;
  const input = step.shell ? { command: step.shell, ...step.input } : step.input ?? {};
  const [block, delta] = name
    ? [
      { type: "tool_use", id: `toolu_${id}`, name, input: {} },
      { type: "input_json_delta", partial_json: JSON.stringify(input) },
    ]
    : [{ type: "text", text: "" }, { type: "text_delta", text: step.say }];
  const usage = { input_tokens: 1000, output_tokens: 100 };
  const message = { id: `msg_${id}`, type: "message", role: "assistant", model: "m", content: [] };
  const stop_reason = step.stop ?? (name ? "tool_use" : "end_turn");
  if (step.fail) return [{ type: "error", error: step.fail }];
  return [
    { type: "message_start", message: { ...message, usage } },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason }, usage },
    { type: "message_stop" },
  ];
}

function codexEvents(step, id, { tools }) {
  const inJob = tools.some((tool) => tool.startsWith("mcp__papaya_job__"));
  const namespace = inJob ? "mcp__papaya_job" : "mcp__papaya";
  const name = step.papaya ?? (step.shell ? "exec_command" : step.tool);
  const input = step.shell
    ? { cmd: step.shell, yield_time_ms: 30_000, ...step.input }
    : step.input ?? {};
  const item = name
    ? {
      type: "function_call",
      call_id: `call_${id}`,
      namespace: step.papaya ? namespace : step.namespace,
      name,
      arguments: JSON.stringify(input),
    }
    : { type: "message", role: "assistant", content: [{ type: "output_text", text: step.say }] };
  if (step.fail) {
    return [{ type: "response.failed", response: { id: `r_${id}`, error: step.fail } }];
  }
  return [
    { type: "response.created", response: { id: `r_${id}` } },
    { type: "response.output_item.done", item },
    { type: "response.completed", response: { id: `r_${id}` } },
  ];
}

/** Every string inside `value`, one to a line. */
function textOf(value) {
  if (typeof value === "string") return value;
  return Object.values(value ?? {}).map(textOf).filter(Boolean).join("\n");
}

function describe(host, body) {
  const results = host === "claude"
    ? body.messages.flatMap(({ content }) => content).filter(({ type }) => type === "tool_result")
      .map(({ content }) => content)
    : body.input.filter(({ type }) => type === "function_call_output").map(({ output }) => output);
  const tools = (body.tools ?? []).flatMap(({ name, type, tools }) =>
    tools ? tools.map((tool) => `${name}__${tool.name}`) : [name ?? type]
  );
  return { host, body, tools, text: textOf(body), results: results.map(textOf) };
}

export class ScriptedModel {
  /** What is still to be said, in order. */
  steps = [];
  /** The step for when `steps` is empty. A function here can serve several sessions at once. */
  otherwise = { say: "Done." };
  /** Each request: `{ host, body, tools, text, results }`. `text` is all that the model was shown. */
  requests = [];
  /** What Claude Code puts before a Papaya tool's name. A plugin's is longer. */
  claudePrefix = "mcp__papaya__";

  #disposed = Promise.withResolvers();
  #server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    (request) => this.#answer(request),
  );
  url = `http://127.0.0.1:${this.#server.addr.port}`;

  script(...steps) {
    this.steps.push(...steps);
  }

  get last() {
    return this.requests.at(-1);
  }

  async #answer(incoming) {
    const routes = { "/v1/messages": "claude", "/v1/responses": "codex" };
    const host = incoming.method === "POST" && routes[new URL(incoming.url).pathname];
    if (!host) return new Response(null, { status: 404 });
    const request = describe(host, await incoming.json());

    // A request without tools is the host's own business, such as a title for the session.
    let step = { say: "Scripted." };
    if (request.tools.length) {
      this.requests.push(request);
      step = this.steps.shift() ?? this.otherwise;
    }
    if (typeof step === "function") step = await step(request);
    if (step.hang) return this.#disposed.promise;
    if (step.status) return Response.json(step.body ?? {}, step);

    const id = crypto.randomUUID().replaceAll("-", "");
    const events = host === "claude"
      ? claudeEvents(step, id, this.claudePrefix)
      : codexEvents(step, id, request);
    if (step.cut) events.length = host === "claude" ? 3 : 1;
    return new Response(
      events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""),
      { headers: { "content-type": "text/event-stream" } },
    );
  }

  [Symbol.asyncDispose]() {
    this.#disposed.resolve(new Response(null, { status: 503 }));
    return this.#server.shutdown();
  }
}
