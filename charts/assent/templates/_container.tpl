{{/* What Pod Security "restricted" asks of each container. */}}
{{- define "assent.restricted" -}}
allowPrivilegeEscalation: false
capabilities: { drop: [ALL] }
runAsNonRoot: true
seccompProfile: { type: RuntimeDefault }
{{- end }}

{{/*
One of the user's containers, which is "restricted" except where it says otherwise. Takes (list CONTAINER USER), where USER
has the `runAsUser` and `runAsGroup` that it has by default, if any.
*/}}
{{- define "assent.userContainer" -}}
{{- $defaults := merge (include "assent.restricted" . | fromYaml) (last .) -}}
{{- mergeOverwrite (dict "securityContext" $defaults) (deepCopy (first .)) | toYaml -}}
{{- end }}

{{/* What the sidecar's container and the inbox's share. Takes (list $ ROLE), where ROLE is sidecar or inbox. */}}
{{- define "assent.container" -}}
{{- $root := first . -}}
{{- $values := $root.Values -}}
{{- $image := $values.image -}}
{{- $repository := required "set image.repository: there is no published image, so build the Dockerfile and push it (docs/kubernetes.md)" $image.repository -}}
{{- $own := get $values (last .) -}}
name: assent
image: {{ ternary (printf "%s:%s" $repository ($image.tag | default $root.Chart.AppVersion)) (printf "%s@%s" $repository $image.digest) (empty $image.digest) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
env:
  - { name: ASSENT_CONFIG, value: /etc/assent/{{ last . }}.yaml }
  - { name: ASSENT_LOG, value: {{ quote $values.log.level }} }
  - { name: ASSENT_LOG_FORMAT, value: {{ quote $values.log.format }} }
  {{- if not $values.ledger.postgres }}
  - { name: ASSENT_LEDGER_URL, value: /var/lib/assent/ledger.db }
  {{- end }}
  {{- if $values.ca }}
  - { name: SSL_CERT_DIR, value: "/etc/ssl/certs:/etc/assent-ca" }
  {{- end }}
  {{- include "assent.secrets.env" . | trim | nindent 2 }}
ports:
  - { name: assent-admin, containerPort: {{ $values.ports.admin }} }
startupProbe:
  httpGet: { path: /healthz, port: {{ $values.ports.admin }} }
  periodSeconds: 1
  failureThreshold: 120
readinessProbe:
  httpGet: { path: /readyz, port: {{ $values.ports.admin }} }
  periodSeconds: 5
  timeoutSeconds: 3
livenessProbe:
  httpGet: { path: /healthz, port: {{ $values.ports.admin }} }
  timeoutSeconds: 5
  failureThreshold: 6
resources: {{- toYaml $own.resources | nindent 2 }}
securityContext: {{- mergeOverwrite (include "assent.restricted" . | fromYaml) (deepCopy ($own.securityContext | default dict)) | toYaml | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  {{- /* The whole folder, because Kubernetes never updates a subPath. */}}
  - { name: assent-config, mountPath: /etc/assent, readOnly: true }
  - { name: assent-tmp, mountPath: /tmp }
  {{- if not $values.ledger.postgres }}
  - { name: assent-ledger, mountPath: /var/lib/assent }
  {{- end }}
  {{- if $values.ca }}
  - { name: assent-ca, mountPath: /etc/assent-ca, readOnly: true }
  {{- end }}
  {{- range $name, $secret := include "assent.secrets.volumes" . | fromYaml }}
  - { name: {{ $name }}, mountPath: /etc/assent-secrets/{{ $secret.secretName }}, readOnly: true }
  {{- end }}
  {{- range concat ($values.volumeMounts | default list) ($own.volumeMounts | default list) }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* The volumes of that container. Takes (list $ ROLE). */}}
{{- define "assent.container.volumes" -}}
{{- $root := first . -}}
- name: assent-config
  configMap: { name: {{ include "assent.fullname" $root }}-config }
- name: assent-tmp
  emptyDir: {}
{{- if not $root.Values.ledger.postgres }}
- name: assent-ledger
  persistentVolumeClaim:
    claimName: {{ $root.Values.ledger.volume.existingClaim | default (printf "%s-ledger" (include "assent.fullname" $root)) | quote }}
{{- end }}
{{- with $root.Values.ca }}
{{- /* Only the named keys, since an authority's Secret often holds its private key too. */}}
- name: assent-ca
  projected:
    sources:
      {{- range $index, $ca := . }}
      - {{ ternary "secret" "configMap" (hasKey $ca "secret") }}:
          name: {{ $ca.secret | default $ca.configMap | quote }}
          items: [{ key: {{ quote $ca.key }}, path: {{ $index }}.pem }]
      {{- end }}
{{- end }}
{{- range $name, $secret := include "assent.secrets.volumes" . | fromYaml }}
- { name: {{ $name }}, secret: {{ toJson $secret }} }
{{- end }}
{{- range $root.Values.volumes }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/*
Fails if one of the user's containers reaches for assent's volumes or secrets.
Takes (list PATH CONTAINER SECRETS SHARED), where the keys of SHARED name the secrets that it may read.
*/}}
{{- define "assent.checkIsolation" -}}
{{- $path := index . 0 }}{{ $container := index . 1 }}{{ $secrets := index . 2 }}{{ $shared := index . 3 -}}
{{- range $container.volumeMounts -}}
  {{- if regexMatch `^assent-(config|ledger|tmp|secret-\w+)$` .name -}}
    {{- fail (printf "%s may not mount %s, which is for assent alone" $path .name) -}}
  {{- end -}}
{{- end -}}
{{- range $variable, $ref := $secrets -}}
  {{- $reads := false -}}
  {{- range $container.envFrom -}}
    {{- $reads = or $reads (eq (dig "secretRef" "name" "" .) $ref.name) -}}
  {{- end -}}
  {{- range $container.env -}}
    {{- $reads = or $reads (deepEqual (pick (dig "valueFrom" "secretKeyRef" dict .) "name" "key") $ref) -}}
  {{- end -}}
  {{- if and $reads (not (hasKey $shared $variable)) -}}
    {{- fail (printf "%s may not read %s, the key %s of the Secret %s" $path $variable $ref.key $ref.name) -}}
  {{- end -}}
{{- end -}}
{{- end }}
