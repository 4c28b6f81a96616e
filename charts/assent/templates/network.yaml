{{- $policy := .Values.networkPolicy }}
{{- $admin := list (dict "port" (int .Values.ports.admin)) }}

{{- $ingress := dict "agent" list "inbox" list }}
{{- $agentPorts := list }}
{{- range .Values.agent.servicePorts }}
  {{- $agentPorts = append $agentPorts (dict "port" (.targetPort | default .port) "protocol" (.protocol | default "TCP")) }}
{{- end }}
{{- /* A rule with no ports would open them all, and one with no `from` lets anyone in. */}}
{{- if $agentPorts }}
  {{- $_ := set $ingress "agent" (list (dict "ports" $agentPorts "from" $policy.agentFrom)) }}
{{- end }}
{{- $_ := set $ingress "inbox" (list (dict "ports" $admin "from" $policy.inboxFrom)) }}

{{- range $component, $suffix := dict "agent" "" "inbox" "-inbox" }}
{{- if and $policy.enabled (get $.Values $component).enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "assent.metadata" (list $ $suffix) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "assent.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  {{- $rules := concat (get $ingress $component) ($policy.extraIngress | default list) }}
  {{- with $policy.adminFrom }}{{ $rules = append $rules (dict "ports" $admin "from" .) }}{{ end }}
  ingress: {{ toJson ($rules | default list) }}
  {{- with $policy.egress }}
  egress: {{ toJson (prepend . (dict "ports" (list (dict "port" 53 "protocol" "UDP") (dict "port" 53 "protocol" "TCP")))) }}
  {{- end }}
{{- end }}
{{- end }}
