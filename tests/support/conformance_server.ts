/** A server on the MCP SDK with the tools, resources and prompts that the conformance suite asks for. */

import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import * as z from "zod";

const text = (text) => ({ type: "text", text });
const BYTES = "AAECAw==";
const image = { type: "image", data: BYTES, mimeType: "image/png" };
const embedded = (uri) => ({
  type: "resource",
  resource: { uri, mimeType: "text/plain", text: "Inside" },
});
const titled = (...values) => values.map((value) => ({ const: value, title: value.toUpperCase() }));

const notify = async (extra, method, each) => {
  for (const params of each) {
    await extra.sendNotification({ method: `notifications/${method}`, params });
  }
  // The SDK's client drops progress that it reads together with the result.
  await extra.sendRequest({ method: "ping" }, z.any());
  return [text("Done")];
};
const ask = async (
  extra,
  method,
  params,
) => [text(JSON.stringify(await extra.sendRequest({ method, params }, z.any())))];
const elicit = (extra, properties, message = "Fill this in") =>
  ask(extra, "elicitation/create", { message, requestedSchema: { type: "object", properties } });

const TOOLS = {
  test_simple_text: () => [text("Plain")],
  test_image_content: () => [image],
  test_audio_content: () => [{ type: "audio", data: BYTES, mimeType: "audio/wav" }],
  test_embedded_resource: () => [embedded("test://embedded-resource")],
  test_multiple_content_types: () => [text("Several"), image, embedded("test://mixed")],
  test_error_handling: () => [text("It failed")],
  json_schema_2020_12_tool: () => [text("Fine")],
  test_tool_with_logging: (_, extra) =>
    notify(extra, "message", ["one", "two", "three"].map((data) => ({ level: "info", data }))),
  test_tool_with_progress: (_, extra) => {
    const { progressToken } = extra._meta;
    return notify(
      extra,
      "progress",
      [0, 50, 100].map((progress) => ({ progressToken, progress, total: 100 })),
    );
  },
  test_sampling: ({ prompt }, extra) =>
    ask(extra, "sampling/createMessage", {
      messages: [{ role: "user", content: text(prompt) }],
      maxTokens: 100,
    }),
  test_elicitation: ({ message }, extra) =>
    elicit(extra, { username: { type: "string" }, email: { type: "string" } }, message),
  test_elicitation_sep1034_defaults: (_, extra) =>
    elicit(extra, {
      name: { type: "string", default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
      verified: { type: "boolean", default: true },
    }),
  test_elicitation_sep1330_enums: (_, extra) => {
    const plain = { type: "string", enum: ["option1", "option2", "option3"] };
    return elicit(extra, {
      untitledSingle: plain,
      titledSingle: { type: "string", oneOf: titled("value1", "value2") },
      legacyEnum: { type: "string", enum: ["opt1", "opt2"], enumNames: ["One", "Two"] },
      untitledMulti: { type: "array", items: plain },
      titledMulti: { type: "array", items: { anyOf: titled("value1", "value2") } },
    });
  },
};

const PROMPTS = {
  test_simple_prompt: () => [text("Plain")],
  test_prompt_with_arguments: ({ arg1, arg2 }) => [text(`${arg1} and ${arg2}`)],
  test_prompt_with_embedded_resource: ({ resourceUri }) => [embedded(resourceUri), text("Read it")],
  test_prompt_with_image: () => [image, text("Look")],
};

const inputSchema = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object",
  $defs: { address: { type: "object", properties: { city: { type: "string" } } } },
  properties: { address: { $ref: "#/$defs/address" } },
  additionalProperties: false,
};

const named = (things, more = {}) =>
  Object.keys(things).map((name) => ({ name, description: name, ...more }));

const METHODS = {
  "tools/list": () => ({ tools: named(TOOLS, { inputSchema }) }),
  "tools/call": async ({ name, arguments: input = {} }, extra) => ({
    content: await TOOLS[name](input, extra),
    isError: name === "test_error_handling",
  }),
  "prompts/list": () => ({ prompts: named(PROMPTS) }),
  "prompts/get": ({ name, arguments: input }) => ({
    messages: PROMPTS[name](input).map((content) => ({ role: "user", content })),
  }),
  "resources/list": () => ({ resources: named({ text: 1 }, { uri: "test://static-text" }) }),
  "resources/read": ({ uri }) => ({
    contents: [
      uri.endsWith("binary")
        ? { uri, mimeType: "image/png", blob: BYTES }
        : { uri, mimeType: "text/plain", text: uri },
    ],
  }),
  "resources/subscribe": () => ({}),
  "resources/unsubscribe": () => ({}),
  "completion/complete": () => ({ completion: { values: [] } }),
};

export function conformanceServer() {
  const capabilities = {
    tools: {},
    prompts: {},
    resources: { subscribe: true },
    logging: {},
    completions: {},
  };
  const server = new Server({ name: "reference", version: "1" }, { capabilities });
  server.fallbackRequestHandler = async ({ method, params }, extra) =>
    await METHODS[method](params, extra);
  return server;
}
