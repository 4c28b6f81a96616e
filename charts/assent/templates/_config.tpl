{{/*
The user's config, less the sections, servers and providers that a later values file has set to null. Helm removes a
null key only where the chart has a default for it.
*/}}
{{- define "assent.config.user" -}}
{{- $config := deepCopy (.Values.config | default dict) -}}
{{- range $map := list $config $config.servers $config.providers | compact -}}
  {{- range $key, $value := $map -}}
    {{- if kindIs "invalid" $value }}{{ $_ := unset $map $key }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- toYaml $config -}}
{{- end }}

{{/* The whole config: the user's, with the keys that the pod's shape decides. */}}
{{- define "assent.config.whole" -}}
{{- $own := dict
  "listen" (printf "127.0.0.1:%d" (int .Values.ports.mcp))
  "admin" (dict "listen" (printf "%s:%d" .Values.adminAddress (int .Values.ports.admin)))
  "ledger" (dict "url" "${ASSENT_LEDGER_URL}")
  "servers" dict -}}
{{- if .Values.listenToken.enabled -}}
  {{- $_ := set $own "listen_token" "${ASSENT_TOKEN}" -}}
{{- end -}}
{{- range $name, $server := .Values.servers -}}
  {{- $_ := set $own.servers $name (dict "url" (printf "http://127.0.0.1:%d%s" (int $server.port) ($server.path | default "/mcp"))) -}}
{{- end -}}
{{- if .Values.inbox.enabled -}}
  {{- $_ := set $own.admin "public_url" (include "assent.inboxUrl" .) -}}
{{- end -}}
{{- mergeOverwrite $own (include "assent.config.user" . | fromYaml) | toYaml -}}
{{- end }}

{{/* The sidecar's config. Where the inbox takes the decisions, an agent's pod gets no reviewer's credentials. */}}
{{- define "assent.config.sidecar" -}}
{{- $config := include "assent.config.whole" . | fromYaml -}}
{{- if .Values.inbox.enabled -}}
  {{- $_ := set $config "admin" (omit $config.admin "token" "approvers" "oidc") -}}
{{- end -}}
{{- toYaml $config -}}
{{- end }}

{{/*
The inbox's config. It keeps each server's policy, to show the budgets, and its webhook, to take its callbacks.
The inbox may face the internet, so it gets nothing that reaches a server or pays for a model.
*/}}
{{- define "assent.config.inbox" -}}
{{- $config := omit (include "assent.config.whole" . | fromYaml) "listen" "listen_token" -}}
{{- range $name, $server := $config.servers -}}
  {{- $_ := set $config.servers $name (set (pick $server "policy" "approvals") "url" "http://unused.invalid") -}}
{{- end -}}
{{- range $name, $provider := $config.providers -}}
  {{- $_ := set $config.providers $name (set (omit $provider "api_key" "headers") "base_url" "http://unused.invalid") -}}
{{- end -}}
{{- $service := printf "%s-inbox" (include "assent.fullname" .) -}}
{{- $names := list $service -}}
{{- range list "" ".svc" ".svc.cluster.local" -}}
  {{- $names = append $names (printf "%s.%s%s" $service $.Release.Namespace .) -}}
{{- end -}}
{{- if .Values.inbox.ingress.enabled -}}
  {{- $names = append $names .Values.inbox.ingress.host -}}
{{- end -}}
{{- set $config "allowed_hosts" (concat ($config.allowed_hosts | default list) $names) | toYaml -}}
{{- end }}

{{- define "assent.inboxUrl" -}}
{{- if .Values.inbox.ingress.enabled -}}
https://{{ .Values.inbox.ingress.host }}
{{- else -}}
http://{{ include "assent.fullname" . }}-inbox.{{ .Release.Namespace }}.svc
{{- end -}}
{{- end }}

{{/* The config file of the sidecar or the inbox, which reads its secrets from files. Takes (list $ ROLE). */}}
{{- define "assent.config.file" -}}
{{- $files := dict -}}
{{- range $name, $ref := include "assent.secrets.mounted" . | fromYaml -}}
  {{- $_ := set $files $name (printf "file:/etc/assent-secrets/%s/%s" $ref.name $ref.key) -}}
{{- end -}}
{{- include "assent.renameVariables" (list (include (printf "assent.config.%s" (last .)) (first .)) $files) -}}
{{- end }}
