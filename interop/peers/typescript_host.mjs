// A host on either official TypeScript SDK, at its default time-outs. It takes a plan as its one
// argument and prints what it saw, both as JSON. See `rig/typescript_host.py`.

/**
 * @type {{
 *   sdk: "v1" | "v2",
 *   pin: string | null,
 *   endpoint: string | string[],
 *   call: { name: string, arguments: Record<string, unknown> },
 *   attempts: number,
 * }}
 */
const { sdk, pin, endpoint, call, attempts } = JSON.parse(process.argv[2]);

const info = { name: "typescript-peer", version: "1.0.0" };
const capabilities = {
  sampling: {},
  elicitation: { form: {}, url: {} },
  tasks: { requests: { sampling: { createMessage: {} }, elicitation: { create: {} } } },
};

/** @type {unknown[]} */
const asks = [];

/** @param {{ params: unknown }} request */
function model({ params }) {
  asks.push(params);
  const content = /** @type {const} */ ({ type: "text", text: "The model's answer." });
  return /** @type {const} */ ({ role: "assistant", model: "scripted", content });
}

/** @param {{ params: { mode?: string } }} request */
function user({ params }) {
  asks.push(params);
  const content = params.mode === "url" ? undefined : { name: "Ada Lovelace", integer: 7 };
  return /** @type {const} */ ({ action: "accept", content });
}

async function connectV1() {
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const stdio = await import("@modelcontextprotocol/sdk/client/stdio.js");
  const http = await import("@modelcontextprotocol/sdk/client/streamableHttp.js");
  const schemas = await import("@modelcontextprotocol/sdk/types.js");
  const client = new Client(info, { capabilities });
  client.setRequestHandler(schemas.CreateMessageRequestSchema, model);
  client.setRequestHandler(schemas.ElicitRequestSchema, user);
  await client.connect(
    typeof endpoint === "string"
      ? new http.StreamableHTTPClientTransport(new URL(endpoint))
      : new stdio.StdioClientTransport({ command: endpoint[0], args: endpoint.slice(1) }),
  );
  return client;
}

async function connectV2() {
  const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const client = new Client(info, {
    capabilities,
    versionNegotiation: { mode: pin ? { pin } : "legacy" },
  });
  client.setRequestHandler("sampling/createMessage", model);
  client.setRequestHandler("elicitation/create", user);
  await client.connect(
    typeof endpoint === "string"
      ? new StreamableHTTPClientTransport(new URL(endpoint))
      : new StdioClientTransport({ command: endpoint[0], args: endpoint.slice(1) }),
  );
  return client;
}

const client = await (sdk === "v1" ? connectV1() : connectV2());
const tools = (await client.listTools()).tools.map((tool) => tool.name);

const outcomes = [];
while (outcomes.length < attempts) {
  try {
    const { content, isError = false } = await client.callTool(call);
    const blocks = /** @type {{ text?: string }[]} */ (content);
    outcomes.push({ text: blocks.map((block) => block.text).join("\n"), isError });
    if (!isError) break;
  } catch (error) {
    const { code, message, data } = /** @type {Record<string, unknown>} */ (error);
    outcomes.push({ error: { code, message, data } });
  }
}

await client.close();
console.log(JSON.stringify({ tools, asks, outcomes }));
