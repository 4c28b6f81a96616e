// A server on the official TypeScript SDK 1 that offers what the conformance suite's scenarios
// call for: `conformance_server.mjs stdio|http`. The suite fixes the names.

import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { setTimeout as pause } from "node:timers/promises";
import { localhostHostValidation, localhostOriginValidation } from "@modelcontextprotocol/node";
import { InMemoryEventStore } from "@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import * as mcp from "@modelcontextprotocol/sdk/types.js";

/**
 * @typedef {import("@modelcontextprotocol/sdk/shared/protocol.js").RequestHandlerExtra<
 *   mcp.ServerRequest, mcp.ServerNotification>} Call
 * @typedef {Record<string, unknown>} Arguments
 */

const PNG =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
const WAV = "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQAAAAA=";

/** The suite's client drops a notification that it reads together with the call's result. */
const STEP_MS = 50;

/** @type {(text: string) => mcp.TextContent} */
const text = (text) => ({ type: "text", text });
/** @type {(uri: string) => mcp.EmbeddedResource} */
const embedded = (uri) => ({
  type: "resource",
  resource: { uri, mimeType: "text/plain", text: "Embedded text." },
});
/** @type {mcp.ImageContent} */
const image = { type: "image", data: PNG, mimeType: "image/png" };
/** @type {(...values: string[]) => { const: string, title: string }[]} */
const titled = (...values) => values.map((value) => ({ const: value, title: `The ${value}` }));

/**
 * @param {Call} call
 * @param {mcp.ElicitRequestFormParams["requestedSchema"]["properties"]} properties
 */
async function elicit(call, properties) {
  const answer = await call.sendRequest(
    {
      method: "elicitation/create",
      params: { message: "Fill this in.", requestedSchema: { type: "object", properties } },
    },
    mcp.ElicitResultSchema,
  );
  return [text(`Elicitation completed: ${JSON.stringify(answer)}`)];
}

/**
 * @param {Pick<Call, "sendRequest">} stream
 * @param {unknown} prompt
 */
async function sample(stream, prompt) {
  const answer = await stream.sendRequest(
    {
      method: "sampling/createMessage",
      params: { messages: [{ role: "user", content: text(`${prompt}`) }], maxTokens: 100 },
    },
    mcp.CreateMessageResultSchema,
  );
  return [text(`LLM response: ${JSON.stringify(answer.content)}`)];
}

/**
 * @type {Record<string, (call: Call, args: Arguments, server: Server) => Promise<mcp.ContentBlock[]>>}
 */
const tools = {
  test_simple_text: async () => [text("Some text.")],
  test_image_content: async () => [image],
  test_audio_content: async () => [{ type: "audio", data: WAV, mimeType: "audio/wav" }],
  test_embedded_resource: async () => [embedded("test://embedded-resource")],
  test_multiple_content_types: async () => [text("Mixed."), image, embedded("test://mixed")],
  test_error_handling: async () => [text("This tool always fails.")],
  json_schema_2020_12_tool: async () => [],

  async test_tool_with_logging(call) {
    for (const data of ["started", "processing", "completed"]) {
      const params = /** @type {const} */ ({ level: "info", data });
      await call.sendNotification({ method: "notifications/message", params });
      await pause(STEP_MS);
    }
    return [text("Logged.")];
  },

  async test_tool_with_progress(call) {
    for (const progress of [0, 50, 100]) {
      const params = { progressToken: call._meta?.progressToken ?? 0, progress, total: 100 };
      await call.sendNotification({ method: "notifications/progress", params });
      await pause(STEP_MS);
    }
    return [text("Done.")];
  },

  async test_reconnection(call) {
    call.closeSSEStream?.();
    await pause(STEP_MS);
    return [text("Resumed.")];
  },

  test_sampling: (call, { prompt }) => sample(call, prompt),

  test_elicitation: (call) =>
    elicit(call, { username: { type: "string" }, email: { type: "string" } }),

  test_elicitation_sep1034_defaults: (call) =>
    elicit(call, {
      name: { type: "string", default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
      verified: { type: "boolean", default: true },
    }),

  test_elicitation_sep1330_enums: (call) =>
    elicit(call, {
      untitledSingle: { type: "string", enum: ["option1", "option2"] },
      titledSingle: { type: "string", oneOf: titled("value1", "value2") },
      legacyEnum: { type: "string", enum: ["opt1", "opt2"], enumNames: ["One", "Two"] },
      untitledMulti: { type: "array", items: { type: "string", enum: ["option1", "option2"] } },
      titledMulti: { type: "array", items: { anyOf: titled("value1", "value2") } },
    }),

  // The suite has no scenario for these two. They serve `test_legacy_streams.py`.

  sample_on_the_get_stream: (_call, { prompt }, server) =>
    sample({ sendRequest: server.request.bind(server) }, prompt),

  sample_on_a_resumed_stream(call, { prompt }) {
    if (!call.closeSSEStream) throw new Error("this stream cannot be resumed");
    call.closeSSEStream();
    return sample(call, prompt);
  },
};

const SCHEMA_2020_12 = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  $defs: { address: { type: "object", properties: { city: { type: "string" } } } },
  properties: { address: { $ref: "#/$defs/address" } },
  additionalProperties: false,
};

/** @type {Record<string, (args: Arguments) => mcp.ContentBlock[]>} */
const prompts = {
  test_simple_prompt: () => [text("A prompt.")],
  test_prompt_with_arguments: ({ arg1, arg2 }) => [text(`arg1='${arg1}', arg2='${arg2}'`)],
  test_prompt_with_embedded_resource: ({ resourceUri }) => [embedded(`${resourceUri}`)],
  test_prompt_with_image: () => [image, text("Describe this.")],
};

function build() {
  const server = new Server(
    { name: "conformance-peer", version: "1.0.0" },
    {
      capabilities: {
        completions: {},
        logging: {},
        prompts: {},
        resources: { subscribe: true },
        tools: {},
      },
    },
  );
  server.setRequestHandler(mcp.ListToolsRequestSchema, () => ({
    tools: Object.keys(tools).map((name) => ({
      name,
      description: name,
      inputSchema: { type: "object", ...(name === "json_schema_2020_12_tool" && SCHEMA_2020_12) },
    })),
  }));
  server.setRequestHandler(mcp.CallToolRequestSchema, async ({ params }, call) => ({
    content: await tools[params.name](call, params.arguments ?? {}, server),
    isError: params.name === "test_error_handling",
  }));
  server.setRequestHandler(mcp.ListPromptsRequestSchema, () => ({
    prompts: Object.keys(prompts).map((name) => ({ name, description: name })),
  }));
  server.setRequestHandler(mcp.GetPromptRequestSchema, ({ params }) => ({
    messages: prompts[params.name](params.arguments ?? {}).map((content) => ({
      role: "user",
      content,
    })),
  }));
  server.setRequestHandler(mcp.ListResourcesRequestSchema, () => ({
    resources: [{ uri: "test://static-text", name: "text", description: "Some text." }],
  }));
  server.setRequestHandler(mcp.ReadResourceRequestSchema, ({ params: { uri } }) => ({
    contents: [
      uri === "test://static-binary"
        ? { uri, mimeType: "image/png", blob: PNG }
        : { uri, mimeType: "text/plain", text: `The text of ${uri}` },
    ],
  }));
  server.setRequestHandler(mcp.SubscribeRequestSchema, () => ({}));
  server.setRequestHandler(mcp.UnsubscribeRequestSchema, () => ({}));
  server.setRequestHandler(mcp.CompleteRequestSchema, () => ({ completion: { values: [] } }));
  return server;
}

/** @type {Map<unknown, StreamableHTTPServerTransport>} */
const sessions = new Map();

async function openSession() {
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    eventStore: new InMemoryEventStore(),
    retryInterval: 100,
    onsessioninitialized: (id) => void sessions.set(id, transport),
  });
  await build().connect(transport);
  return transport;
}

if (process.argv[2] === "stdio") {
  await build().connect(new StdioServerTransport());
} else {
  const guards = [localhostHostValidation(), localhostOriginValidation()];
  createServer(async (request, response) => {
    if (!guards.every((allows) => allows(request, response))) return;
    // The polling scenario negotiates 2025-11-25 but labels its requests 2025-03-26, for which
    // the SDK sends no priming event. Without this, resumption would go untested.
    request.rawHeaders = request.rawHeaders.map((v) => (v === "2025-03-26" ? "2025-11-25" : v));
    request.headers["mcp-protocol-version"] &&= "2025-11-25";
    const transport = sessions.get(request.headers["mcp-session-id"]) ?? (await openSession());
    await transport.handleRequest(request, response);
  }).listen(0, "127.0.0.1");
}
