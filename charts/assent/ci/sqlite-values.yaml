# The least that runs: one agent, one remote server, and a SQLite ledger on a volume.
image:
  repository: registry.example.com/assent
agent:
  container:
    image: registry.example.com/agent:1.0
    env:
      - { name: CRM_MCP_URL, value: $(ASSENT_URL)/crm/mcp }
secrets:
  CRM_TOKEN: { name: assent, key: crm-token }
config:
  servers:
    crm:
      url: https://crm.example.com/mcp
      headers: { Authorization: "Bearer ${CRM_TOKEN}" }
