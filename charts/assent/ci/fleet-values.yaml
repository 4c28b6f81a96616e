# Three replicas on PostgreSQL, with a shared inbox, a webhook, a model provider, traces and monitoring,
# disruption budgets and network policies.
image:
  repository: registry.example.com/assent
imagePullSecrets: [{ name: registry }]
agent:
  replicas: 3
  container:
    image: registry.example.com/agent:1.0
    ports: [{ name: http, containerPort: 8080 }]
    volumeMounts: [{ name: work, mountPath: /work }]
  pod:
    volumes: [{ name: work, emptyDir: {} }]
  servicePorts: [{ name: http, port: 80, targetPort: http }]
ledger:
  postgres: { name: assent, key: postgres-url }
ca:
  - { secret: assent-db-ca, key: ca.crt }
  - { configMap: company-roots, key: roots.pem }
listenToken:
  secret: { name: assent, key: listen-token }
secrets:
  CRM_TOKEN: { name: assent, key: crm-token }
  HOOK_SECRET: { name: assent, key: hook-secret }
  MODEL_KEY: { name: assent, key: model-key }
  OPS_TOKEN: { name: assent, key: ops-token }
env:
  OTEL_EXPORTER_OTLP_ENDPOINT: http://collector.monitoring:4318
config:
  principal: { header: x-user }
  admin:
    approvers: [{ name: ops, token: "${OPS_TOKEN}" }]
  approvals:
    webhook: { url: "https://queue.example.com/hook", secret: "${HOOK_SECRET}" }
  servers:
    crm:
      url: https://crm.example.com/mcp
      headers: { Authorization: "Bearer ${CRM_TOKEN}" }
  providers:
    gateway: { kind: openai, base_url: "https://models.example.com/v1", api_key: "${MODEL_KEY}" }
  models:
    - { name: small-1, provider: gateway, price: { input: 0.1, output: 0.4 } }
  policy:
    sampling: { host_price: { input: 3, output: 15 } }
  ceiling: { month: { usd: 3000 } }
inbox:
  enabled: true
  replicas: 2
  ingress: { enabled: true, host: assent.example.com, tlsSecret: assent-tls }
monitoring:
  podMonitor: { enabled: true, labels: { release: prometheus } }
  rules: { enabled: true, labels: { release: prometheus } }
  dashboard: { enabled: true }
podDisruptionBudget:
  enabled: true
networkPolicy:
  enabled: true
  adminFrom: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: monitoring } } }]
  inboxFrom: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: ingress } } }]
