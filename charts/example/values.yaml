image: registry.example.com/agent:1.0
replicas: 1

assent:
  agent: { enabled: false }
  image: { repository: registry.example.com/assent }
  servers:
    docs:
      port: 8001
      container: { image: "registry.example.com/docs-server:1.0" }
