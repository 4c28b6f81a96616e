// A server on the official TypeScript SDK 2, with one tool that asks the model:
// `typescript_server.mjs stdio|http`. Over HTTP it speaks the modern era only.

import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  createMcpHandler,
  inputRequired,
  inputResponse,
  McpServer,
} from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

function build() {
  const server = new McpServer({ name: "typescript-peer", version: "1.0.0" });
  const inputSchema = z.object({ prompt: z.string() });
  server.registerTool("summarise", { inputSchema }, ({ prompt }, context) => {
    const answer = inputResponse(context.mcpReq.inputResponses, "summary");
    if (answer.kind === "sampling") {
      return { content: [{ type: "text", text: JSON.stringify(answer.result) }] };
    }
    const summary = inputRequired.createMessage({
      messages: [{ role: "user", content: { type: "text", text: prompt } }],
      maxTokens: 100,
    });
    return inputRequired({ inputRequests: { summary } });
  });
  return server;
}

if (process.argv[2] === "stdio") {
  serveStdio(build);
} else {
  createServer(toNodeHandler(createMcpHandler(build, { legacy: "reject" }))).listen(0, "127.0.0.1");
}
