apiVersion: v1
kind: ConfigMap
metadata: {{- include "assent.metadata" (list . "-config") | nindent 2 }}
data:
  sidecar.yaml: | {{- include "assent.config.file" (list . "sidecar") | nindent 4 }}
  {{- if .Values.inbox.enabled }}
  inbox.yaml: | {{- include "assent.config.file" (list . "inbox") | nindent 4 }}
  {{- end }}
