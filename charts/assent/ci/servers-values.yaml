# A server in a container of its own. It demands a token that only assent has, so the agent cannot call it directly.
image:
  repository: registry.example.com/assent
agent:
  container:
    image: registry.example.com/agent:1.0
servers:
  docs:
    port: 8001
    container:
      image: registry.example.com/docs-server:1.0
      args: [--host, 127.0.0.1, --port, "8001"]
      env:
        - name: REQUIRED_BEARER_TOKEN
          valueFrom: { secretKeyRef: { name: docs-server, key: token } }
      resources:
        limits: { memory: 256Mi }
secrets:
  DOCS_TOKEN: { name: docs-server, key: token }
  ADMIN_TOKEN: { name: assent, key: admin-token }
config:
  admin: { token: "${ADMIN_TOKEN}" }
  servers:
    docs:
      headers: { Authorization: "Bearer ${DOCS_TOKEN}" }
      policy:
        budgets: { day: { tokens: 2000000 } }
