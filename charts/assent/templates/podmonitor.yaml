{{- if .Values.monitoring.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "assent.metadata" (list . "" .Values.monitoring.podMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "assent.podLabels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: assent-admin
      path: /metrics
      interval: {{ .Values.monitoring.podMonitor.interval }}
      relabelings:
        {{- /* The rules select by this. */}}
        - { action: replace, targetLabel: job, replacement: {{ include "assent.fullname" . | quote }} }
{{- end }}
