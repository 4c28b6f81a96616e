{{/*
Which secrets and variables the sidecar and the inbox get, and how. A secret that the config reads comes as a file, which
the kubelet keeps current and assent reads again. A variable would change only with a restart.
*/}}

{{/* The variables that a config's text reads, as a map from each name to whether it has no fallback. */}}
{{- define "assent.variables" -}}
{{- $found := dict -}}
{{- range regexFindAll `\$\{\w+(\}|:-)` (replace "$${" "" .) -1 -}}
  {{- $name := regexFind `\w+` . -}}
  {{- $_ := set $found $name (or (hasSuffix "}" .) (get $found $name | default false)) -}}
{{- end -}}
{{- toYaml $found -}}
{{- end }}

{{/* A config's text with ${NEW} for each ${OLD}, fallbacks included. Takes (list TEXT MAP), from OLD to NEW. */}}
{{- define "assent.renameVariables" -}}
{{- $pieces := list -}}
{{- range $piece := splitList "$${" (first .) -}}
  {{- range $old, $new := last $ -}}
    {{- range list "}" ":-" -}}
      {{- $piece = replace (print "${" $old .) (print "${" $new .) $piece -}}
    {{- end -}}
  {{- end -}}
  {{- $pieces = append $pieces $piece -}}
{{- end -}}
{{- join "$${" $pieces -}}
{{- end }}

{{/* Every value that assent gets from a Secret, as a map from its name to { name, key }. */}}
{{- define "assent.secrets" -}}
{{- $secrets := deepCopy (.Values.secrets | default dict) -}}
{{- if .Values.listenToken.enabled -}}
  {{- $_ := set $secrets "ASSENT_TOKEN" (include "assent.listenTokenRef" . | fromYaml) -}}
{{- end -}}
{{- with .Values.ledger.postgres -}}
  {{- $_ := set $secrets "ASSENT_LEDGER_URL" . -}}
{{- end -}}
{{- toYaml $secrets -}}
{{- end }}

{{/*
Those that come as files. Takes (list $ ROLE). The listen token and the ledger's URL do not: the agent holds the one until
it restarts, and assent the other.
*/}}
{{- define "assent.secrets.mounted" -}}
{{- $reads := include (printf "assent.config.%s" (last .)) (first .) | include "assent.variables" | fromYaml -}}
{{- $mounted := dict -}}
{{- range $name, $ref := (first .).Values.secrets -}}
  {{- if hasKey $reads $name }}{{ $_ := set $mounted $name $ref }}{{ end -}}
{{- end -}}
{{- toYaml $mounted -}}
{{- end }}

{{/*
The volumes that hold them, as a map from a volume's name to its `secret`. Takes (list $ ROLE).

A volume has only the keys that are read, except that a sidecar which takes decisions gets the Secrets with its reviewers'
tokens whole. Otherwise one more reviewer would change the pod, and so restart the agent.
*/}}
{{- define "assent.secrets.volumes" -}}
{{- $tokens := dict -}}
{{- if eq (last .) "sidecar" -}}
  {{- $admin := (include "assent.config.sidecar" (first .) | fromYaml).admin -}}
  {{- $tokens = pick $admin "token" "approvers" | toYaml | include "assent.variables" | fromYaml -}}
{{- end -}}
{{- $keys := dict }}{{ $whole := dict -}}
{{- range $name, $ref := include "assent.secrets.mounted" . | fromYaml -}}
  {{- $_ := set $keys $ref.name (append (get $keys $ref.name | default list) $ref.key) -}}
  {{- if hasKey $tokens $name }}{{ $_ := set $whole $ref.name true }}{{ end -}}
{{- end -}}
{{- $volumes := dict -}}
{{- range $name, $own := $keys -}}
  {{- $secret := dict "secretName" $name -}}
  {{- if not (hasKey $whole $name) -}}
    {{- $items := list -}}
    {{- range $own | uniq | sortAlpha }}{{ $items = append $items (dict "key" . "path" .) }}{{ end -}}
    {{- $_ := set $secret "items" $items -}}
  {{- end -}}
  {{- $_ := set $volumes (printf "assent-secret-%s" (sha256sum $name | trunc 10)) $secret -}}
{{- end -}}
{{- toYaml $volumes -}}
{{- end }}

{{/* Items of `env` for what `secrets` and `env` give, less what only the other role's config reads. Takes (list $ ROLE). */}}
{{- define "assent.secrets.env" -}}
{{- $root := first . -}}
{{- $config := include (printf "assent.config.%s" (last .)) $root -}}
{{- $reads := include "assent.variables" $config | fromYaml -}}
{{- $anyReads := include "assent.config.whole" $root | include "assent.variables" | fromYaml -}}
{{- $mounted := include "assent.secrets.mounted" . | fromYaml -}}
{{- $hasChildren := false -}}
{{- range (fromYaml $config).servers }}{{ $hasChildren = or $hasChildren (hasKey . "command") }}{{ end -}}
{{- range $name, $ref := include "assent.secrets" $root | fromYaml }}
  {{- $isAssents := regexMatch `^(OTEL_|ASSENT_|(?i:(https?|no|all)_proxy)$)` $name }}
  {{- $isForConfig := and (hasKey $reads $name) (not (hasKey $mounted $name)) }}
  {{- $isForChildren := and $hasChildren (not (hasKey $anyReads $name)) }}
  {{- if or $isForConfig $isForChildren (and $isAssents (ne $name "ASSENT_TOKEN")) }}
- { name: {{ quote $name }}, valueFrom: { secretKeyRef: {{ toJson $ref }} } }
  {{- end }}
{{- end }}
{{- range $name, $value := $root.Values.env }}
  {{- if not (kindIs "map" $value) }}
- { name: {{ quote $name }}, value: {{ toJson $value }} }
  {{- else if or (hasKey $reads $name) (not (hasKey $anyReads $name)) }}
- { name: {{ quote $name }}, valueFrom: {{ toJson $value.valueFrom }} }
  {{- end }}
{{- end }}
{{- end }}
