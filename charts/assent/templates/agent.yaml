{{- if .Values.agent.enabled }}
{{- $agent := .Values.agent }}
{{- $_ := required "set agent.container.image, or set agent.enabled to false and use the named templates" $agent.container.image }}
{{- $selector := include "assent.selector" (list . "agent") | fromYaml }}
{{- /* The pod's user goes to each of the user's containers, so that assent keeps its image's, who owns its ledger. */}}
{{- $pod := deepCopy ($agent.pod | default dict) }}
{{- $user := pick ($pod.securityContext | default dict) "runAsUser" "runAsGroup" }}
{{- $_ := set $pod "securityContext" (omit ($pod.securityContext | default dict) "runAsUser" "runAsGroup") }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "assent.metadata" (list . "" dict $agent.annotations) | nindent 2 }}
spec:
  {{- include "assent.replicas" (list . $agent.replicas) | nindent 2 }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      {{- $annotations := merge dict ($agent.podAnnotations | default dict) (dict "kubectl.kubernetes.io/default-container" $agent.container.name) }}
      {{- include "assent.labelsAndAnnotations" (list . (merge dict $selector ($agent.podLabels | default dict)) $annotations) | nindent 6 }}
    spec:
      {{- merge dict (omit $pod "initContainers" "volumes") (dict "imagePullSecrets" .Values.imagePullSecrets) | toYaml | nindent 6 }}
      initContainers:
        {{- include "assent.sidecarAndServers" (list . $user) | nindent 8 }}
        {{- range ($agent.pod).initContainers }}
        - {{ include "assent.userContainer" (list . $user) | indent 10 | trim }}
        {{- end }}
      containers:
        - {{ include "assent.userContainer" (list (omit $agent.container "env") $user) | indent 10 | trim }}
          env:
            {{- include "assent.agentEnv" . | nindent 12 }}
            {{- range $agent.container.env }}
            - {{ toJson . }}
            {{- end }}
        {{- range $agent.extraContainers }}
        - {{ include "assent.userContainer" (list . $user) | indent 10 | trim }}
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
metadata: {{- include "assent.metadata" (list $ "" dict $agent.serviceAnnotations) | nindent 2 }}
spec:
  selector: {{ toJson $selector }}
  ports: {{- toYaml . | nindent 4 }}
{{- end }}
{{- end }}
