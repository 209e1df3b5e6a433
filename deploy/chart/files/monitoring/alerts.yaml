# One Prometheus job is expected to scrape all the services of one installation.
groups:
  - name: labelsync
    rules:
      - alert: LabelsyncNoLeader
        expr: max by (job) (labelsync_leader) == 0 or absent(labelsync_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No labelsync watcher is leading.
          description: Nodes get no changes, and new ones stay at their gates. See the watchers' /readyz and logs.
      - alert: LabelsyncClusterUnserved
        expr: max by (job) (labelsync_unserved_clusters) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: labelsync cannot read a cluster.
          description: The Nodes of {{ $value }} clusters get no changes. "labelsync status" gives the causes.
      - alert: LabelsyncBacklogStuck
        expr: max by (job) (labelsync_backlog_age_seconds) > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Changes to Nodes are not being written.
          description: The oldest has waited {{ $value | humanizeDuration }}. Check that workers run, and reach NATS and the API server.
      - alert: LabelsyncWritesFailing
        expr: sum by (job) (labelsync_failing_nodes) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Writes to some Nodes keep failing.
          description: '{{ $value }} Nodes are failing. "labelsync status" gives the causes.'
      - alert: LabelsyncChangesHeld
        expr: sum by (job) (labelsync_reported_nodes{reason="Held"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A budget is holding changes back.
          description: '{{ $value }} Nodes wait. Find the source with "labelsync status", then mend it or run "labelsync approve".'
      - alert: LabelsyncGateWaiting
        expr: max by (job) (labelsync_problem_age_seconds{reason="GateWaiting"}) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Nodes have waited at a gate for over 15 minutes.
          description: '"labelsync status" lists them, and "labelsync explain NODE" says what each waits on.'
      - alert: LabelsyncSourceHalted
        expr: sum by (job, source) (labelsync_problems{reason="Halted"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A source wants more Nodes than a NodeBudget allows, and gets none.
          description: '{{ $labels.source }} is halted. See what it wants with "labelsync plan", then correct it or run "labelsync approve".'
      - alert: LabelsyncRolloutStalled
        expr: sum by (job, source) (labelsync_problems{reason="BudgetStalled"}) > 0
        labels: {severity: warning}
        annotations:
          summary: Nodes have waited for a NodeBudget for an hour, and none has been admitted.
          description: '"labelsync status" lists the active Nodes of {{ $labels.source }} that have not come back.'
      - alert: LabelsyncDrainStalled
        expr: sum by (job) (labelsync_reported_nodes{reason="DrainStalled"}) > 0
        labels: {severity: warning}
        annotations:
          summary: A drain has made no progress for an hour.
          description: '{{ $value }} Nodes stay cordoned. "labelsync status" lists them, and "labelsync explain NODE" says what keeps each Pod.'
      - alert: LabelsyncSourceUnknown
        expr: |
          sum by (job) (labelsync_reported_nodes{reason="SourceUnknown"}) > 0
            or sum by (job) (labelsync_problems{reason="SourceUnknown"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A source cannot be read.
          description: Its entries stay as they are. "labelsync status" gives the cause.
      - alert: LabelsyncSourceBroken
        expr: sum by (job, source) (labelsync_problems{reason=~"InvalidSource|EvaluationFailed"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A rule or gate is broken.
          description: '{{ $labels.source }} does not do what it says. "labelsync status" gives the cause.'
      - alert: LabelsyncEntriesNotApplied
        expr: sum by (job, reason) (labelsync_reported_nodes{reason=~"Conflict|Fight|Loop|InvalidEntry|EntryRefused"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Some wanted entries are not on their Nodes.
          description: '{{ $value }} Nodes report {{ $labels.reason }}. "labelsync status" lists them.'
      - alert: LabelsyncCheckFailing
        expr: max by (job, instance) (labelsync_failing_checks) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Something that a labelsync service depends on keeps failing.
          description: The log of {{ $labels.instance }} gives the cause, and so does "labelsync status" while NATS works.
      - alert: LabelsyncProblem
        # Every reason but those that an operator chose, and those that another alert covers.
        expr: |
          sum by (job, reason, source) (labelsync_problems{
            severity!="info",
            reason!~"Paused|Suspended|DryRunMode|NoWorkers",
            reason!~"Starting|ClusterUnreadable|Backlog|Held|Halted|BudgetStalled|GateWaiting|DrainStalled|SourceUnknown|InvalidSource|EvaluationFailed|CheckFailing|NotReady|EventsRefused"
          }) > 0
            unless on (job, reason) labelsync_reported_nodes{reason=~"Conflict|Fight|Loop|InvalidEntry|EntryRefused|WriteFailed"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Something that was asked of labelsync is not happening.
          description: '{{ $labels.reason }} {{ $labels.source }}: "labelsync status" gives the cause and the next step.'
      - alert: LabelsyncGatewayUnavailable
        expr: sum by (job, sender) (rate(labelsync_gateway_events_total{result="unavailable"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The gateway answers 503.
          description: Events of {{ $labels.sender }} are not being stored. The gateway's log gives the cause.
      - alert: LabelsyncEventsRefused
        expr: sum by (job, sender) (increase(labelsync_gateway_events_total{result=~"refused|failed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The gateway has turned events down.
          description: Events of {{ $labels.sender }} were malformed, outside its scope, or failed an EventRule. The gateway's log gives the cause.
      - alert: LabelsyncSendersFileBroken
        expr: min by (job) (labelsync_gateway_senders_file_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The senders file is broken.
          description: Its last good version is in force, and a gateway that restarts will not start.
      - alert: LabelsyncAuditGaps
        expr: sum by (job) (increase(labelsync_audit_gaps_total[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: Some writes are missing from the history.
          description: The Nodes were changed, but NATS did not store the audit events.
