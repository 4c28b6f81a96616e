{{- if not (or .Values.ledger.postgres .Values.ledger.volume.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "assent.metadata" (list . "-ledger") | nindent 2 }}
  annotations:
    {{- /* Receipts and spend outlive the release. */}}
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ .Values.ledger.volume.accessMode }}]
  {{- with .Values.ledger.volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: { storage: {{ quote .Values.ledger.volume.size }} }
{{- end }}
