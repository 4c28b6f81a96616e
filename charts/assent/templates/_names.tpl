{{/* Short enough to take the longest suffix, "-dashboard", within 63 characters. */}}
{{- define "assent.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{/* An object's metadata. Takes (list $ SUFFIX), and optionally its own labels and then its own annotations. */}}
{{- define "assent.metadata" -}}
{{- $root := first . -}}
{{- $own := concat (slice . 2) (list dict dict) -}}
{{- $labels := dict
  "app.kubernetes.io/name" $root.Chart.Name
  "app.kubernetes.io/instance" $root.Release.Name
  "app.kubernetes.io/version" $root.Chart.AppVersion
  "app.kubernetes.io/managed-by" $root.Release.Service
  "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_") -}}
name: {{ include "assent.fullname" $root }}{{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
{{ include "assent.labelsAndAnnotations" (list $root (merge $labels (index $own 0 | default dict)) (index $own 1)) }}
{{- end }}

{{/* Those of an object or a pod, over the common ones. Takes (list $ LABELS ANNOTATIONS). */}}
{{- define "assent.labelsAndAnnotations" -}}
{{- $values := (first .).Values -}}
labels: {{ merge dict (index . 1) ($values.commonLabels | default dict) | toJson }}
{{- with merge dict (index . 2 | default dict) ($values.commonAnnotations | default dict) }}
annotations: {{ toJson . }}
{{- end }}
{{- end }}

{{/* The labels of one of this chart's workloads. Takes (list $ COMPONENT). */}}
{{- define "assent.selector" -}}
{{ include "assent.podLabels" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Where the listen token is, as { name, key }. */}}
{{- define "assent.listenTokenRef" -}}
{{- .Values.listenToken.secret | default (dict "name" (printf "%s-token" (include "assent.fullname" .)) "key" "token") | toYaml -}}
{{- end }}
