# docs/kubernetes.md explains these values, and ci/ has complete examples.

# Names every object. By default it is RELEASE-assent.
fullnameOverride: ""
# On every object and every pod.
commonLabels: {}
commonAnnotations: {}

image:
  # Required. There is no published image: build the Dockerfile and push it to your own registry.
  repository: ""
  tag: "" # By default, the chart's appVersion.
  digest: "" # sha256:…, in place of the tag.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# assent's config file (docs/config.md). A change is applied without a restart.
# The chart sets `listen`, `listen_token`, `admin.listen` and `ledger.url`.
config: {}

# Secrets for assent alone, each a key of an existing Secret. `config` reads them as ${NAME}.
# They are mounted as files, so a new value is applied without a restart.
secrets: {}
#  HOOK_SECRET: { name: my-secrets, key: hook-secret }

# Variables for assent, each a string or a `valueFrom`. A change takes a restart.
env: {}
#  OTEL_EXPORTER_OTLP_ENDPOINT: http://collector.monitoring:4318
#  HTTPS_PROXY: http://proxy.example.com:3128 # With a password in it, put it under `secrets`.
#  NO_PROXY: .svc,.cluster.local
#  POD_NAME: { valueFrom: { fieldRef: { fieldPath: metadata.name } } }

# Private authorities that assent trusts beside the image's, for the database and all else that it calls.
# Each is a PEM file under a key of an existing Secret or ConfigMap.
ca: []
#  - { secret: assent-db-ca, key: ca.crt }
#  - { configMap: company-roots, key: roots.pem }

log:
  level: info
  format: json

# Other files for assent alone, in the sidecar and in the inbox.
volumes: []
volumeMounts: []

ports:
  mcp: 7400 # On loopback.
  admin: 7401 # On adminAddress, because probes and scrapes come to the pod's own address.
adminAddress: 0.0.0.0 # "[::]" in an IPv6 cluster.

# Every container in a pod shares its loopback, so only a token tells the agent from a server.
# The agent gets it as ASSENT_TOKEN, and sends it in the header `assent-token`.
listenToken:
  enabled: true
  # { name, key } of an existing Secret. Without it the chart makes one, which it can keep across upgrades only when
  # Helm talks to the cluster. Set it under Argo CD and `helm template`.
  secret: {}

ledger:
  # { name, key } of an existing Secret that holds a postgres:// URL. Replicas and the inbox need it.
  postgres: {}
  # Otherwise the ledger is a SQLite file on this volume, which `helm uninstall` leaves in place.
  volume:
    size: 2Gi
    storageClass: "" # It must be block storage. SQLite is not safe on NFS.
    accessMode: ReadWriteOnce # ReadWriteOncePod, where the driver has it, also stops `kubectl scale`.
    existingClaim: ""

sidecar:
  resources:
    requests: { cpu: 50m, memory: 64Mi }
    # Room for several messages of `limits.message`. stdio servers count against it too.
    limits: { memory: 512Mi }
  # Added to what Pod Security "restricted" asks for. With no `runAsUser`, assent runs as its image's user or the cluster's.
  securityContext: { readOnlyRootFilesystem: true }

agent:
  # Turn it off to add the sidecar to a workload of your own, with the named templates.
  enabled: true
  replicas: 1
  # A Kubernetes container. `image` is required. Its `env` can use $(ASSENT_URL) and $(ASSENT_TOKEN).
  container:
    name: agent
  # More containers beside it, which get neither assent's variables nor its secrets.
  extraContainers: []
  # The rest of the pod's spec: volumes, nodeSelector, serviceAccountName and so on.
  pod:
    # The token would be mounted in the servers' containers too.
    automountServiceAccountToken: false
    enableServiceLinks: false
    # The agent stops first, and assent then takes up to 25 seconds.
    terminationGracePeriodSeconds: 60
    securityContext:
      # For every container but assent's. On OpenShift, set all three to null.
      runAsUser: 1000
      runAsGroup: 1000
      fsGroup: 65532 # Lets assent write the ledger's volume.
      fsGroupChangePolicy: OnRootMismatch
  podLabels: {}
  podAnnotations: {}
  annotations: {} # Of the Deployment.
  # The ports of a Service for the agent. With none, there is no Service.
  servicePorts: []
  serviceAnnotations: {}

# For a Deployment whose chart is someone else's. It needs `agent.enabled: false`.
patch:
  deployment: ""
  container: "" # The agent's.
  env: [] # More variables for it, which can use $(ASSENT_URL) and $(ASSENT_TOKEN).
  fsGroup: 65532 # Lets assent write a SQLite ledger's volume. Set it to null if the pod has one.

# With `helm template --show-only templates/printed.yaml`: `config` for `assent check`, or `patch`.
print: ""

# MCP servers that run in the pod, each in a container that gets neither the ledger nor the secrets.
# Each is added to `config.servers`, where an entry of the same name can give it `headers` and `policy`.
servers: {}
#  docs:
#    port: 8001 # Where it speaks HTTP. It should listen on 127.0.0.1.
#    path: /mcp
#    container: { image: registry.example.com/docs-server:1.0 }

# One page and one callback address for the approvals of every replica. It needs `ledger.postgres`.
inbox:
  enabled: false
  replicas: 1
  resources:
    requests: { cpu: 20m, memory: 32Mi }
    limits: { memory: 256Mi }
  securityContext: { readOnlyRootFilesystem: true }
  volumeMounts: [] # Of `inbox.pod.volumes`, for files that no agent's pod may have.
  extraContainers: []
  pod:
    automountServiceAccountToken: false
    enableServiceLinks: false
  podLabels: {}
  podAnnotations: {}
  annotations: {} # Of the Deployment.
  serviceAnnotations: {}
  ingress:
    enabled: false
    host: "" # https://HOST is the default of `config.admin.public_url`.
    className: ""
    annotations: {}
    tlsSecret: "" # Leave it empty where TLS ends before the Ingress, or the controller has a default certificate.

# One for the agent's pods, and one for the inbox's.
podDisruptionBudget:
  enabled: false
  maxUnavailable: 1 # Or set `minAvailable`, which then counts instead.

# One for each too. The three lists are of NetworkPolicy peers.
networkPolicy:
  enabled: false
  adminFrom: [] # Who may reach assent's admin port in any pod, such as Prometheus. By default nobody.
  agentFrom: [] # Who may reach `agent.servicePorts`. By default anyone.
  inboxFrom: [] # Who may reach the inbox, such as the Ingress controller. By default anyone.
  extraIngress: [] # More rules.
  egress: [] # With any rules here, the pods reach only what they allow, and DNS.

monitoring:
  # The first two need the Prometheus Operator. Their `labels` are for its selectors.
  podMonitor:
    enabled: false
    interval: 30s
    labels: {}
  rules:
    enabled: false
    labels: {}
    approvalP95Seconds: 120 # The target for the 95th percentile of the wait for approval.
    oldestApprovalSeconds: 240 # Keep it under `config.approvals.timeout`.
    budgetRatio: 0.8
    refusalRatio: 0.25
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: { grafana_dashboard: "1" }
