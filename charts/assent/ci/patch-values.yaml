# The sidecar for the Deployment `helpdesk`, whose chart is someone else's. docs/kubernetes.md has the commands.
image:
  repository: registry.example.com/assent
agent:
  enabled: false
patch:
  deployment: helpdesk
  container: app
  env:
    - { name: CRM_MCP_URL, value: $(ASSENT_URL)/crm/mcp }
secrets:
  CRM_TOKEN: { name: assent, key: crm-token }
config:
  servers:
    crm:
      url: https://crm.example.com/mcp
      headers: { Authorization: "Bearer ${CRM_TOKEN}" }
