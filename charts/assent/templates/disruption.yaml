{{- $budget := .Values.podDisruptionBudget }}
{{- range $component, $suffix := dict "agent" "" "inbox" "-inbox" }}
{{- if and $budget.enabled (get $.Values $component).enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "assent.metadata" (list $ $suffix) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "assent.selector" (list $ $component) | nindent 6 }}
  {{- if hasKey $budget "minAvailable" }}
  minAvailable: {{ toJson $budget.minAvailable }}
  {{- else }}
  maxUnavailable: {{ toJson $budget.maxUnavailable }}
  {{- end }}
  {{- /* A pod that is not ready serves nobody, and must not hold up a node's drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
{{- end }}
{{- end }}
