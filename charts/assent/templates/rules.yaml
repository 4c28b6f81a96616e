{{- /*
How much a counter grew. Takes (list SERIES RANGE). A series for a server's first wait or first refusal begins with
that event already counted, which increase() alone would miss.
*/}}
{{- define "assent.growth" -}}
({{ first . }} unless {{ first . }} offset {{ last . }}) or increase({{ first . }}[{{ last . }}])
{{- end }}

{{- if .Values.monitoring.rules.enabled }}
{{- $rules := .Values.monitoring.rules }}
{{- $own := printf `namespace="%s", job="%s"` .Release.Namespace (include "assent.fullname" .) }}
{{- $refused := printf `assent_asks_total{%s, outcome="refused", reason!="declined"}` $own }}
{{- $refusedCalls := printf `assent_tool_calls_total{%s, outcome="refused", reason!="declined"}` $own }}
{{- $server := "{{ $labels.server }}" }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "assent.metadata" (list . "" $rules.labels) | nindent 2 }}
spec:
  groups:
    - name: assent
      {{- /* Replicas read their gauges from one ledger, so gauges take max, and counters take sum. */}}
      rules:
        - alert: AssentApprovalsSlow
          expr: |
            histogram_quantile(0.95, sum by (namespace, job, server, phase, le) (
              {{ include "assent.growth" (list (printf "assent_approval_wait_seconds_bucket{%s}" $own) "30m") }}
            )) > {{ $rules.approvalP95Seconds }}
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: The p95 wait for {{ "{{ $labels.phase }}" }} review of {{ $server }} is over its target of {{ $rules.approvalP95Seconds }} s.
        - alert: AssentApprovalUnattended
          expr: max by (namespace, job) (assent_approval_oldest_seconds{ {{- $own -}} }) > {{ $rules.oldestApprovalSeconds }}
          labels: { severity: warning }
          annotations:
            summary: An approval has waited for over {{ $rules.oldestApprovalSeconds }} s. When it expires, its ask is refused.
        - alert: AssentBudgetNearlySpent
          expr: max by (namespace, job, server, budget) (assent_budget_used_ratio{ {{- $own -}} }) > {{ $rules.budgetRatio }}
          for: 5m
          labels: { severity: warning }
          annotations:
            summary: The budget {{ "{{ $labels.budget }}{{ with $labels.server }} of {{ . }}{{ end }} is {{ $value | humanizePercentage }}" }} spent. At its limit, asks are refused.
        - alert: AssentRefusalsHigh
          {{- /* A reviewer who declines is no fault, and a few refusals of a quiet server are no trend. */}}
          expr: |
            (
              sum by (namespace, job, server) ({{ include "assent.growth" (list $refused "15m") }}) >= 5
            ) / sum by (namespace, job, server) ({{ include "assent.growth" (list (printf "assent_asks_total{%s}" $own) "15m") }}) > {{ $rules.refusalRatio }}
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: assent refuses {{ "{{ $value | humanizePercentage }}" }} of the asks of {{ $server }}. Its receipts say why.
        - alert: AssentToolRefusalsHigh
          expr: |
            (
              sum by (namespace, job, server) ({{ include "assent.growth" (list $refusedCalls "15m") }}) >= 5
            ) / sum by (namespace, job, server) ({{ include "assent.growth" (list (printf "assent_tool_calls_total{%s}" $own) "15m") }}) > {{ $rules.refusalRatio }}
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: assent refuses {{ "{{ $value | humanizePercentage }}" }} of the tool calls to {{ $server }}. Its receipts say why.
        - alert: AssentWebhookFailing
          expr: sum by (namespace, job) (increase(assent_webhook_failures_total{ {{- $own -}} }[5m])) > 0
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: The approval webhook keeps failing, so reviewers may not hear of waiting asks.
        - alert: AssentReloadFailed
          expr: max by (namespace, job, pod) (assent_config_reload_failed{ {{- $own -}} }) == 1
          for: 5m
          labels: { severity: warning }
          annotations:
            summary: assent in {{ "{{ $labels.pod }}" }} could not reload its config, and keeps the old one. Its log says why.
        - alert: AssentLedgerDown
          expr: min by (namespace, job, pod) (assent_ledger_up{ {{- $own -}} }) == 0
          for: 2m
          labels: { severity: critical }
          annotations:
            summary: assent in {{ "{{ $labels.pod }}" }} cannot use its ledger, so it refuses every ask.
        - alert: AssentDown
          expr: min by (namespace, job, pod) (up{ {{- $own -}} }) == 0 or absent(up{ {{- $own -}} })
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: Prometheus cannot scrape assent. If it is down, its agent reaches no server.
{{- end }}
