# For `promtool test rules`. Each test has series that must fire beside series that must not.
rule_files: [rules.json]
tests:
  - name: the p95 wait is held to its target, though the median is well within it
    interval: 1m
    input_series:
      - { values: 0+9x40, series: 'assent_approval_wait_seconds_bucket{namespace="agents", job="demo-assent", server="slow", phase="request", le="60"}' }
      - { values: 0+10x40, series: 'assent_approval_wait_seconds_bucket{namespace="agents", job="demo-assent", server="slow", phase="request", le="300"}' }
      - { values: 0+10x40, series: 'assent_approval_wait_seconds_bucket{namespace="agents", job="demo-assent", server="slow", phase="request", le="+Inf"}' }
      - { values: 0+97x40, series: 'assent_approval_wait_seconds_bucket{namespace="agents", job="demo-assent", server="quick", phase="request", le="60"}' }
      - { values: 0+100x40, series: 'assent_approval_wait_seconds_bucket{namespace="agents", job="demo-assent", server="quick", phase="request", le="300"}' }
      - { values: 0+100x40, series: 'assent_approval_wait_seconds_bucket{namespace="agents", job="demo-assent", server="quick", phase="request", le="+Inf"}' }
    alert_rule_test:
      - { alertname: AssentApprovalsSlow, eval_time: 5m }
      - alertname: AssentApprovalsSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: { namespace: agents, job: demo-assent, server: slow, phase: request, severity: warning }
            exp_annotations: { summary: The p95 wait for request review of slow is over its target of 120 s. }

  - name: a server's first wait and its first burst of refusals count, and are let go in time
    interval: 1m
    input_series:
      - { values: _x40 0x60, series: 'assent_approval_wait_seconds_bucket{namespace="agents", job="demo-assent", server="new", phase="request", le="120"}' }
      - { values: _x40 1x60, series: 'assent_approval_wait_seconds_bucket{namespace="agents", job="demo-assent", server="new", phase="request", le="300"}' }
      - { values: _x40 1x60, series: 'assent_approval_wait_seconds_bucket{namespace="agents", job="demo-assent", server="new", phase="request", le="+Inf"}' }
      - { values: _x40 20x60, series: 'assent_asks_total{namespace="agents", job="demo-assent", server="new", outcome="refused", reason="rate_limited"}' }
    alert_rule_test:
      - alertname: AssentApprovalsSlow
        eval_time: 52m
        exp_alerts:
          - exp_labels: { namespace: agents, job: demo-assent, server: new, phase: request, severity: warning }
            exp_annotations: { summary: The p95 wait for request review of new is over its target of 120 s. }
      - alertname: AssentRefusalsHigh
        eval_time: 52m
        exp_alerts:
          - exp_labels: { namespace: agents, job: demo-assent, server: new, severity: warning }
            exp_annotations: { summary: assent refuses 100% of the asks of new. Its receipts say why. }
      - { alertname: AssentApprovalsSlow, eval_time: 75m }
      - { alertname: AssentRefusalsHigh, eval_time: 60m }

  - name: replicas that see one old approval raise one alert, and another release raises none
    interval: 1m
    input_series:
      - { values: 0+60x10, series: 'assent_approval_oldest_seconds{namespace="agents", job="demo-assent", pod="a"}' }
      - { values: 0+60x10, series: 'assent_approval_oldest_seconds{namespace="agents", job="demo-assent", pod="b"}' }
      - { values: 900x10, series: 'assent_approval_oldest_seconds{namespace="agents", job="other-assent", pod="c"}' }
    alert_rule_test:
      - { alertname: AssentApprovalUnattended, eval_time: 3m }
      - alertname: AssentApprovalUnattended
        eval_time: 5m
        exp_alerts:
          - exp_labels: { namespace: agents, job: demo-assent, severity: warning }
            exp_annotations: { summary: "An approval has waited for over 240 s. When it expires, its ask is refused." }

  - name: a shared budget is not summed over replicas
    interval: 1m
    input_series:
      - { values: 0.9x10, series: 'assent_budget_used_ratio{namespace="agents", job="demo-assent", pod="a", server="crm", budget="day.usd"}' }
      - { values: 0.5x10, series: 'assent_budget_used_ratio{namespace="agents", job="demo-assent", pod="a", server="docs", budget="day.usd"}' }
      - { values: 0.5x10, series: 'assent_budget_used_ratio{namespace="agents", job="demo-assent", pod="b", server="docs", budget="day.usd"}' }
    alert_rule_test:
      - alertname: AssentBudgetNearlySpent
        eval_time: 6m
        exp_alerts:
          - exp_labels: { namespace: agents, job: demo-assent, server: crm, budget: day.usd, severity: warning }
            exp_annotations: { summary: "The budget day.usd of crm is 90% spent. At its limit, asks are refused." }

  - name: refusals count, unless reviewers made them or they are few
    interval: 1m
    input_series:
      - { values: 0+5x30, series: 'assent_asks_total{namespace="agents", job="demo-assent", server="greedy", outcome="refused", reason="rate_limited"}' }
      - { values: 0+5x30, series: 'assent_asks_total{namespace="agents", job="demo-assent", server="greedy", outcome="delivered"}' }
      - { values: 0+5x30, series: 'assent_asks_total{namespace="agents", job="demo-assent", server="reviewed", outcome="refused", reason="declined"}' }
      - { values: 0+0.1x30, series: 'assent_asks_total{namespace="agents", job="demo-assent", server="quiet", outcome="refused", reason="filtered"}' }
    alert_rule_test:
      - alertname: AssentRefusalsHigh
        eval_time: 25m
        exp_alerts:
          - exp_labels: { namespace: agents, job: demo-assent, server: greedy, severity: warning }
            exp_annotations: { summary: assent refuses 50% of the asks of greedy. Its receipts say why. }

  - name: refused tool calls count by themselves, unless reviewers declined them
    interval: 1m
    input_series:
      - { values: 0+5x30, series: 'assent_tool_calls_total{namespace="agents", job="demo-assent", server="changed", outcome="refused", reason="tool_changed"}' }
      - { values: 0+5x30, series: 'assent_tool_calls_total{namespace="agents", job="demo-assent", server="changed", outcome="called"}' }
      - { values: 0+5x30, series: 'assent_tool_calls_total{namespace="agents", job="demo-assent", server="reviewed", outcome="refused", reason="declined"}' }
    alert_rule_test:
      - { alertname: AssentRefusalsHigh, eval_time: 25m }
      - alertname: AssentToolRefusalsHigh
        eval_time: 25m
        exp_alerts:
          - exp_labels: { namespace: agents, job: demo-assent, server: changed, severity: warning }
            exp_annotations: { summary: assent refuses 50% of the tool calls to changed. Its receipts say why. }

  - name: one webhook failure is let go, and a run of them is not
    interval: 1m
    input_series:
      - { values: 0 1x20 2+1x20, series: 'assent_webhook_failures_total{namespace="agents", job="demo-assent"}' }
    alert_rule_test:
      - { alertname: AssentWebhookFailing, eval_time: 3m }
      - { alertname: AssentWebhookFailing, eval_time: 12m }
      - alertname: AssentWebhookFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: { namespace: agents, job: demo-assent, severity: warning }
            exp_annotations: { summary: "The approval webhook keeps failing, so reviewers may not hear of waiting asks." }

  - name: a failed reload names its pod until it is mended, and one that is mended soon does not
    interval: 1m
    input_series:
      - { values: 0 1x8 0x3, series: 'assent_config_reload_failed{namespace="agents", job="demo-assent", pod="a"}' }
      - { values: 0x4 1 1 1 0x4, series: 'assent_config_reload_failed{namespace="agents", job="demo-assent", pod="b"}' }
    alert_rule_test:
      - alertname: AssentReloadFailed
        eval_time: 7m
        exp_alerts:
          - exp_labels: { namespace: agents, job: demo-assent, pod: a, severity: warning }
            exp_annotations: { summary: "assent in a could not reload its config, and keeps the old one. Its log says why." }
      - { alertname: AssentReloadFailed, eval_time: 11m }

  - name: a lost ledger names its pod, and a blip does not
    interval: 1m
    input_series:
      - { values: 1 0x5, series: 'assent_ledger_up{namespace="agents", job="demo-assent", pod="a"}' }
      - { values: 1 1 1 1 0 1, series: 'assent_ledger_up{namespace="agents", job="demo-assent", pod="b"}' }
    alert_rule_test:
      - alertname: AssentLedgerDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: { namespace: agents, job: demo-assent, pod: a, severity: critical }
            exp_annotations: { summary: "assent in a cannot use its ledger, so it refuses every ask." }

  - name: a failed scrape fires, and so does having nothing to scrape
    interval: 1m
    input_series:
      - { values: 1x10 0x10 stale, series: 'up{namespace="agents", job="demo-assent", pod="a"}' }
    alert_rule_test:
      - { alertname: AssentDown, eval_time: 10m }
      - alertname: AssentDown
        eval_time: 18m
        exp_alerts:
          - exp_labels: { namespace: agents, job: demo-assent, pod: a, severity: critical }
            exp_annotations: { summary: "Prometheus cannot scrape assent. If it is down, its agent reaches no server." }
      - alertname: AssentDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: { namespace: agents, job: demo-assent, severity: critical }
            exp_annotations: { summary: "Prometheus cannot scrape assent. If it is down, its agent reaches no server." }
