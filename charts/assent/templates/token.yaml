{{- if and .Values.listenToken.enabled (not .Values.listenToken.secret) }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (include "assent.listenTokenRef" . | fromYaml).name }}
apiVersion: v1
kind: Secret
metadata: {{- include "assent.metadata" (list . "-token") | nindent 2 }}
data:
  token: {{ dig "data" "token" (randAlphaNum 48 | b64enc) $kept | quote }}
{{- end }}
