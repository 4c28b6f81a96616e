{{- if .Values.inbox.enabled }}
{{- $inbox := .Values.inbox }}
{{- $selector := include "assent.selector" (list . "inbox") | fromYaml }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "assent.metadata" (list . "-inbox" dict $inbox.annotations) | nindent 2 }}
spec:
  replicas: {{ $inbox.replicas }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      {{- include "assent.labelsAndAnnotations" (list . (merge dict $selector ($inbox.podLabels | default dict)) $inbox.podAnnotations) | nindent 6 }}
    spec:
      {{- merge dict (omit ($inbox.pod | default dict) "volumes") (dict "imagePullSecrets" .Values.imagePullSecrets) | toYaml | nindent 6 }}
      containers:
        - {{ include "assent.container" (list . "inbox") | indent 10 | trim }}
          args: [inbox]
          {{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
          {{- /* Requests keep coming until every proxy has heard that the pod is going. */}}
          lifecycle: { preStop: { sleep: { seconds: 5 } } }
          {{- end }}
        {{- range $inbox.extraContainers }}
        - {{ include "assent.userContainer" (list . dict) | indent 10 | trim }}
        {{- end }}
      volumes:
        {{- include "assent.container.volumes" (list . "inbox") | nindent 8 }}
        {{- range ($inbox.pod).volumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "assent.metadata" (list . "-inbox" dict $inbox.serviceAnnotations) | nindent 2 }}
spec:
  selector: {{ toJson $selector }}
  ports:
    - { name: http, port: 80, targetPort: assent-admin }
{{- if $inbox.ingress.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "assent.metadata" (list . "-inbox" dict $inbox.ingress.annotations) | nindent 2 }}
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
