{{- if .Values.agent.enabled }}
{{- $agent := .Values.agent }}
{{- $_ := required "set agent.container.image, or set agent.enabled to false and use the named templates" $agent.container.image }}
{{- $selector := include "assent.selector" (list . "agent") | fromYaml }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "assent.metadata" (list . "") | nindent 2 }}
spec:
  {{- include "assent.replicas" (list . $agent.replicas) | nindent 2 }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ merge dict $selector ($agent.podLabels | default dict) | toJson }}
      annotations: {{ merge dict ($agent.podAnnotations | default dict) (dict "kubectl.kubernetes.io/default-container" $agent.container.name) | toJson }}
    spec:
      {{- merge dict (omit ($agent.pod | default dict) "initContainers" "volumes") (dict "imagePullSecrets" .Values.imagePullSecrets) | toYaml | nindent 6 }}
      initContainers:
        {{- include "assent.sidecar" . | nindent 8 }}
        {{- range ($agent.pod).initContainers }}
        - {{ include "assent.userContainer" . | indent 10 | trim }}
        {{- end }}
      containers:
        - {{ omit $agent.container "env" | include "assent.userContainer" | indent 10 | trim }}
          env:
            {{- include "assent.agentEnv" . | nindent 12 }}
            {{- range $agent.container.env }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- include "assent.volumes" . | nindent 8 }}
        {{- range ($agent.pod).volumes }}
        - {{ toJson . }}
        {{- end }}
{{- with $agent.servicePorts }}
---
apiVersion: v1
kind: Service
metadata: {{- include "assent.metadata" (list $ "") | nindent 2 }}
spec:
  selector: {{ toJson $selector }}
  ports: {{- toYaml . | nindent 4 }}
{{- end }}
{{- end }}
