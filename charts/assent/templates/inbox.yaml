{{- if .Values.inbox.enabled }}
{{- $inbox := .Values.inbox }}
{{- $selector := include "assent.selector" (list . "inbox") | fromYaml }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "assent.metadata" (list . "-inbox") | nindent 2 }}
spec:
  replicas: {{ $inbox.replicas }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ merge dict $selector ($inbox.podLabels | default dict) | toJson }}
      annotations: {{ toJson ($inbox.podAnnotations | default dict) }}
    spec:
      {{- merge dict ($inbox.pod | default dict) (dict "imagePullSecrets" .Values.imagePullSecrets) | toYaml | nindent 6 }}
      containers:
        - {{ include "assent.container" (list . "inbox") | indent 10 | trim }}
          args: [inbox]
      volumes: {{- include "assent.volumes" . | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "assent.metadata" (list . "-inbox") | nindent 2 }}
spec:
  selector: {{ toJson $selector }}
  ports:
    - { name: http, port: 80, targetPort: assent-admin }
{{- if $inbox.ingress.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "assent.metadata" (list . "-inbox") | nindent 2 }}
  annotations: {{ toJson $inbox.ingress.annotations }}
spec:
  {{- with $inbox.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $inbox.ingress.tlsSecret }}
  tls:
    - { hosts: [{{ quote $inbox.ingress.host }}], secretName: {{ quote . }} }
  {{- end }}
  rules:
    - host: {{ quote $inbox.ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: {{ include "assent.fullname" . }}-inbox, port: { name: http } }
{{- end }}
{{- end }}
