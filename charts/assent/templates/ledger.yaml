{{- if not (or .Values.ledger.postgres .Values.ledger.volume.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
{{- /* Receipts and spend outlive the release. */}}
metadata: {{- include "assent.metadata" (list . "-ledger" dict (dict "helm.sh/resource-policy" "keep")) | nindent 2 }}
spec:
  accessModes: [{{ .Values.ledger.volume.accessMode }}]
  {{- with .Values.ledger.volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: { storage: {{ quote .Values.ledger.volume.size }} }
{{- end }}
