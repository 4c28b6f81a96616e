{{- if .Values.monitoring.dashboard.enabled }}
{{- $name := printf "%s-%s" .Release.Namespace (include "assent.fullname" .) }}
{{- /* Grafana stops provisioning when two files share a uid, or a title in one folder. */}}
{{- $own := dict "uid" (sha256sum $name | trunc 16 | printf "assent-%s") "title" (printf "assent (%s)" $name) }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "assent.metadata" (list . "-dashboard" .Values.monitoring.dashboard.labels) | nindent 2 }}
data:
  {{ $name }}.json: | {{- .Files.Get "dashboards/assent.json" | mustFromJson | merge $own | toPrettyJson | nindent 4 }}
{{- end }}
