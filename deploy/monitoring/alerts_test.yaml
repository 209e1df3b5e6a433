rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a leader with a standby, and Nodes that pass their gates, raise nothing
    interval: 1m
    input_series:
      - {series: 'labelsync_leader{job="a", pod="1"}', values: 1x60}
      - {series: 'labelsync_leader{job="a", pod="2"}', values: 0x60}
      - {series: 'labelsync_backlog_age_seconds{job="a"}', values: 20x60}
      - {series: 'labelsync_reported_nodes{job="a", reason="GateWaiting"}', values: 3x60}
      - {series: 'labelsync_reports_total{job="a", reason="GateWaiting"}', values: 3+1x60}
      - {series: 'labelsync_problem_age_seconds{job="a", reason="GateWaiting"}', values: 180x60}
      - {series: 'labelsync_problems{job="a", reason="GateWaiting", severity="info", source="gate/cni"}', values: 1x60}
      - {series: 'labelsync_problems{job="a", reason="Paused", severity="warning", source="rule/gpu"}', values: 1x60}
      - {series: 'labelsync_problems{job="a", reason="InvalidSource", severity="error"}', values: 0x60}
      - {series: 'labelsync_gateway_events_total{job="a", sender="s", result="stored"}', values: 0+5x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 45m, exp_samples: []}

  - name: a watcher that is gone
    interval: 1m
    input_series:
      - {series: 'labelsync_leader{job="a"}', values: 1x10 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="LabelsyncNoLeader"}', value: 1}]

  - name: one Node is stuck at a gate while another joins every 15 minutes
    interval: 1m
    input_series:
      - {series: 'labelsync_leader{job="a"}', values: 1x60}
      - {series: 'labelsync_reported_nodes{job="a", reason="GateWaiting"}', values: 1x60}
      - {series: 'labelsync_reports_total{job="a", reason="GateWaiting"}', values: 1x9 2x14 3x14 4x14 5x5}
      - {series: 'labelsync_problem_age_seconds{job="a", reason="GateWaiting"}', values: 0+60x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: '{alertname="LabelsyncGateWaiting"}', value: 1}]

  - name: a drain that waits for a Pod raises nothing until it has stalled
    interval: 1m
    input_series:
      - {series: 'labelsync_leader{job="a"}', values: 1x90}
      - {series: 'labelsync_problems{job="a", reason="DrainWaiting", severity="info", source="rule/patch"}', values: 1x90}
      - {series: 'labelsync_reported_nodes{job="a", reason="DrainStalled"}', values: 0x59 1x30}
      - {series: 'labelsync_problems{job="a", reason="DrainStalled", severity="warning", source="rule/patch"}', values: 0x59 1x30}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 59m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 85m
        exp_samples: [{labels: '{alertname="LabelsyncDrainStalled"}', value: 1}]

  - name: a broken rule and a deleted CRD that are on no Node, and a reason that no alert names
    interval: 1m
    input_series:
      - {series: 'labelsync_leader{job="a"}', values: 1x60}
      - {series: 'labelsync_problems{job="a", reason="InvalidSource", severity="error", source="rule/gpu"}', values: 1x60}
      - {series: 'labelsync_problems{job="a", reason="SourceUnknown", severity="error", source="gate"}', values: 1x60}
      - {series: 'labelsync_problems{job="a", reason="Novel", severity="error", source="sender/s"}', values: 1x60}
      - {series: 'labelsync_problems{job="a", reason="Fight", severity="error", source="rule/a"}', values: 1x60}
      - {series: 'labelsync_reported_nodes{job="a", reason="Fight"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname, source) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="LabelsyncSourceBroken", source="rule/gpu"}', value: 1}
          - {labels: '{alertname="LabelsyncSourceUnknown"}', value: 1}
          - {labels: '{alertname="LabelsyncProblem", source="sender/s"}', value: 1}
          - {labels: '{alertname="LabelsyncEntriesNotApplied"}', value: 1}

  - name: every alert fires on its trouble
    interval: 1m
    input_series:
      - {series: 'labelsync_leader{job="a"}', values: 0x60}
      - {series: 'labelsync_leader{job="b"}', values: 1x60}
      - {series: 'labelsync_backlog_age_seconds{job="b"}', values: 0+60x60}
      - {series: 'labelsync_unserved_clusters{job="b"}', values: 1x60}
      - {series: 'labelsync_failing_nodes{job="b"}', values: 1x60}
      - {series: 'labelsync_reported_nodes{job="b", reason="Held"}', values: 1x60}
      - {series: 'labelsync_reported_nodes{job="b", reason="SourceUnknown"}', values: 1x60}
      - {series: 'labelsync_reported_nodes{job="b", reason="Fight"}', values: 1x60}
      - {series: 'labelsync_problem_age_seconds{job="b", reason="GateWaiting"}', values: 0+60x60}
      - {series: 'labelsync_problems{job="b", reason="InvalidSource", severity="error", source="rule/gpu"}', values: 1x60}
      - {series: 'labelsync_problems{job="b", reason="ClaimPending", severity="warning", source="sender/s"}', values: 1x60}
      - {series: 'labelsync_failing_checks{job="b"}', values: 1x60}
      - {series: 'labelsync_gateway_events_total{job="b", sender="s", result="unavailable"}', values: 0+1x60}
      - {series: 'labelsync_gateway_events_total{job="b", sender="s", result="refused"}', values: 0+1x60}
      - {series: 'labelsync_gateway_senders_file_valid{job="b"}', values: 0x60}
      - {series: 'labelsync_audit_gaps_total{job="b"}', values: 0+1x60}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: '{job="a"}', value: 1}, {labels: '{job="b"}', value: 14}]

  - name: a halted source and a stalled rollout fire, and a queue does not
    interval: 1m
    input_series:
      - {series: 'labelsync_leader{job="a"}', values: 1x60}
      - {series: 'labelsync_reported_nodes{job="a", reason="Queued"}', values: 500x60}
      - {series: 'labelsync_problems{job="a", reason="Queued", severity="info", source="rule/patch"}', values: 1x60}
      - {series: 'labelsync_problems{job="a", reason="Halted", severity="error", source="rule/typo"}', values: 1x60}
      - {series: 'labelsync_problems{job="a", reason="BudgetStalled", severity="warning", source="nodebudget/patching"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname, source) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="LabelsyncSourceHalted", source="rule/typo"}', value: 1}
          - {labels: '{alertname="LabelsyncRolloutStalled", source="nodebudget/patching"}', value: 1}
