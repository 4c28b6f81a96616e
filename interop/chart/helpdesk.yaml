# A Deployment as someone else's chart might make it, with no thought of assent.
apiVersion: apps/v1
kind: Deployment
metadata: { name: helpdesk }
spec:
  selector:
    matchLabels: { app: helpdesk }
  template:
    metadata:
      labels: { app: helpdesk }
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: migrate
          image: registry.example.com/helpdesk:1.0
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
      containers:
        - name: app
          image: registry.example.com/helpdesk:1.0
          env:
            - { name: CRM_MCP_URL, value: "https://crm.example.com/mcp" }
            - { name: REGION, value: eu }
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
