apiVersion: v2
name: assent
description: An agent with assent as its sidecar, which governs what MCP servers ask of its model and its user
type: application
version: 0.1.0
appVersion: 0.1.0
# Native sidecars are on by default from 1.29.
kubeVersion: ">=1.29.0-0"
keywords: [mcp, sidecar, llm, approval]
