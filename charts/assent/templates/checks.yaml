{{- /* What values.schema.json cannot say, or cannot say clearly. It renders nothing. */ -}}
{{- $user := include "assent.config.user" . | fromYaml -}}
{{- $config := include "assent.config.whole" . -}}
{{- $secrets := include "assent.secrets" . | fromYaml -}}

{{- if not (fromYaml $config).servers -}}
  {{- fail "there is no server to govern; add one to config.servers or to servers" -}}
{{- end -}}
{{- if and .Values.inbox.enabled (not .Values.ledger.postgres) -}}
  {{- fail "the inbox cannot reach a SQLite ledger in another pod; set ledger.postgres" -}}
{{- end -}}
{{- if and .Values.inbox.ingress.enabled (not (and .Values.inbox.enabled .Values.inbox.ingress.host)) -}}
  {{- fail "inbox.ingress needs inbox.enabled and inbox.ingress.host" -}}
{{- end -}}

{{- if and .Values.networkPolicy.enabled .Values.monitoring.podMonitor.enabled (not .Values.networkPolicy.adminFrom) -}}
  {{- fail "the NetworkPolicy would shut Prometheus out; name it in networkPolicy.adminFrom" -}}
{{- end -}}

{{- if and .Values.ca (hasKey (.Values.env | default dict) "SSL_CERT_DIR") -}}
  {{- fail "ca sets the variable SSL_CERT_DIR; remove that from env" -}}
{{- end -}}

{{- range $path, $instead := dict "listen" "ports.mcp" "listen_token" "listenToken" "admin.listen" "ports.admin" "ledger.url" "ledger.postgres" -}}
  {{- $found := $user -}}
  {{- range splitList "." $path }}{{ $found = get ($found | default dict) . }}{{ end -}}
  {{- if $found -}}
    {{- fail (printf "the chart sets config.%s; use %s" $path $instead) -}}
  {{- end -}}
{{- end -}}

{{- range $name, $needed := include "assent.variables" $config | fromYaml -}}
  {{- if and $needed (not (or (hasKey $secrets $name) (hasKey ($.Values.env | default dict) $name) (eq $name "ASSENT_LEDGER_URL"))) -}}
    {{- fail (printf "the config reads ${%s}; add it to secrets or to env" $name) -}}
  {{- end -}}
{{- end -}}

{{- $credentials := dict
  "admin.token" ($user.admin).token
  "admin.oidc.client_secret" (($user.admin).oidc).client_secret
  "ledger.signing_key" ($user.ledger).signing_key
  "approvals.webhook.secret" (($user.approvals).webhook).secret -}}
{{- range $index, $approver := ($user.admin).approvers -}}
  {{- $_ := set $credentials (printf "admin.approvers[%d].token" $index) $approver.token -}}
{{- end -}}
{{- range $name, $provider := $user.providers -}}
  {{- $_ := set $credentials (printf "providers.%s.api_key" $name) $provider.api_key -}}
{{- end -}}
{{- range $name, $server := $user.servers -}}
  {{- $_ := set $credentials (printf "servers.%s.approvals.webhook.secret" $name) (($server.approvals).webhook).secret -}}
  {{- $_ := set $credentials (printf "servers.%s.oauth.client_secret" $name) ($server.oauth).client_secret -}}
  {{- $_ := set $credentials (printf "servers.%s.oauth.private_key" $name) ($server.oauth).private_key -}}
{{- end -}}
{{- range $path, $value := $credentials -}}
  {{- range kindIs "slice" $value | ternary $value (list $value) | compact -}}
    {{- if not (regexMatch `^\$\{(\w+|file:[^}]+)\}$` (toString .)) -}}
      {{- fail (printf "config.%s would be readable in a ConfigMap; write ${NAME} there, and add NAME to secrets" $path) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- $ports := list (int .Values.ports.mcp) (int .Values.ports.admin) -}}
{{- range $name, $server := .Values.servers -}}
  {{- $ports = append $ports (int $server.port) -}}
  {{- if pick (get ($user.servers | default dict) $name | default dict) "url" "command" -}}
    {{- fail (printf "servers.%s runs in the pod, so config.servers.%s takes no url or command" $name $name) -}}
  {{- end -}}
{{- end -}}
{{- if ne (len $ports) (len (uniq $ports)) -}}
  {{- fail (printf "ports and servers share one network, so their ports must differ: %v" $ports) -}}
{{- end -}}

{{- /* The agent may share a model's key with assent, but nothing with which it could decide or spend. */ -}}
{{- $reaching := dict -}}
{{- range $name, $server := $user.servers }}{{ $_ := set $reaching $name (omit $server "approvals") }}{{ end -}}
{{- $shared := set (omit $user "admin" "approvals" "ledger") "servers" $reaching | toYaml | include "assent.variables" | fromYaml -}}
{{- include "assent.checkIsolation" (list "agent.container" .Values.agent.container $secrets (set $shared "ASSENT_TOKEN" true)) -}}
{{- range ((.Values.agent).pod).initContainers -}}
  {{- include "assent.checkIsolation" (list "agent.pod.initContainers" . $secrets $shared) -}}
{{- end -}}
{{- range .Values.agent.extraContainers -}}
  {{- include "assent.checkIsolation" (list "agent.extraContainers" . $secrets $shared) -}}
{{- end -}}
{{- /* A server may know what assent sends to it, and no more. */ -}}
{{- range $name, $server := .Values.servers -}}
  {{- $shared := get $reaching $name | toYaml | include "assent.variables" | fromYaml -}}
  {{- include "assent.checkIsolation" (list (printf "servers.%s.container" $name) $server.container $secrets $shared) -}}
{{- end -}}
