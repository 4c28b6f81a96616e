{{/*
The templates that add assent to a pod. This chart's own Deployment is made of them, and a parent chart calls them with
.Subcharts.assent, as charts/example does.
*/}}

{{/*
Items of `initContainers`. assent is first, so that it holds its ports before any server runs.
The agent starts once all of them have.
*/}}
{{- define "assent.sidecar" -}}
{{- include "assent.sidecarAndServers" (list . dict) -}}
{{- end }}

{{/* The same, with a default user for the servers. Takes (list $ USER). */}}
{{- define "assent.sidecarAndServers" -}}
- {{ include "assent.container" (list (first .) "sidecar") | indent 2 | trim }}
  args: [serve]
  restartPolicy: Always
{{- range $name, $server := (first .).Values.servers }}
{{- $container := merge (dict "name" (printf "mcp-%s" $name) "restartPolicy" "Always") $server.container }}
- {{ include "assent.userContainer" (list $container (last $)) | indent 2 | trim }}
{{- end }}
{{- end }}

{{/* Items of `volumes`. */}}
{{- define "assent.volumes" -}}
{{- include "assent.container.volumes" (list . "sidecar") -}}
{{- end }}

{{/* Items of the agent's `env`. The server NAME is at $(ASSENT_URL)/NAME/mcp. */}}
{{- define "assent.agentEnv" -}}
- name: ASSENT_URL
  value: http://127.0.0.1:{{ .Values.ports.mcp }}
{{- if .Values.listenToken.enabled }}
- name: ASSENT_TOKEN
  valueFrom:
    secretKeyRef: {{- include "assent.listenTokenRef" . | nindent 6 }}
{{- end }}
{{- end }}

{{/* The pod's label that the PodMonitor selects. */}}
{{- define "assent.podLabels" -}}
assent/instance: {{ include "assent.fullname" . | quote }}
{{- end }}

{{/* A Deployment's `replicas`, and the `strategy` that its ledger needs. Takes (list $ REPLICAS). */}}
{{- define "assent.replicas" -}}
replicas: {{ last . | int }}
{{- if (first .).Values.ledger.postgres }}
{{- /* The default, spelled out: server-side apply removes only fields that it set, and Recreate forbids these. */}}
strategy: { type: RollingUpdate, rollingUpdate: { maxSurge: 25%, maxUnavailable: 25% } }
{{- else if gt (last . | int) 1 }}
  {{- fail "several replicas cannot share a SQLite ledger; set ledger.postgres, or run one replica" }}
{{- else }}
strategy: { type: Recreate }
{{- end }}
{{- end }}
