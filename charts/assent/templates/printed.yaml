{{- /* What `helm template --set print=NAME --show-only templates/printed.yaml` prints. None of it is for the cluster. */ -}}

{{- if eq .Values.print "config" }}
{{- /* Plain variables are written out, so that the check sees their values. */}}
{{- $known := dict "ASSENT_LEDGER_URL" "ledger.db" }}
{{- range $name, $value := .Values.env }}
  {{- if kindIs "string" $value }}{{ $_ := set $known $name $value }}{{ end }}
{{- end }}
{{- $config := include "assent.config.whole" . | fromYaml | toJson }}
{{- range $name, $value := $known }}
  {{- $literal := replace "${" "$${" $value | toJson | trimPrefix `"` | trimSuffix `"` | replace "$" "$$" }}
  {{- $config = regexReplaceAll (printf `([^$])\$\{%s(:-[^}]*)?\}` $name) $config (print "${1}" $literal) }}
{{- end }}
{{ fromJson $config | toYaml }}
{{- end }}

{{- if eq .Values.print "patch" }}
{{- $patch := .Values.patch }}
{{- if .Values.agent.enabled }}{{ fail "a patch is for a Deployment that this chart does not make; set agent.enabled to false" }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ required "set patch.deployment to the name of the Deployment" $patch.deployment | quote }}
spec:
  {{- if not .Values.ledger.postgres }}
  replicas: 1
  strategy: { type: Recreate, rollingUpdate: null }
  {{- end }}
  template:
    metadata:
      labels: {{- include "assent.podLabels" . | nindent 8 }}
    spec:
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- if and $patch.fsGroup (not .Values.ledger.postgres) }}
      securityContext: { fsGroup: {{ int $patch.fsGroup }} }
      {{- end }}
      initContainers: {{- include "assent.sidecar" . | nindent 8 }}
      containers:
        - name: {{ required "set patch.container to the name of the agent's container" $patch.container | quote }}
          env:
            {{- include "assent.agentEnv" . | nindent 12 }}
            {{- range $patch.env }}
            - {{ toJson . }}
            {{- end }}
      volumes: {{- include "assent.volumes" . | nindent 8 }}
{{- end }}
