# Keeps new Pods off a Node while an alert with the label fence="true" fires for it.
apiVersion: labelsync.io/v1alpha1
kind: EventRule
metadata:
  name: alert-fence
spec:
  senders: [alertmanager]
  type: alertmanager
  forEach: data.alerts
  match: has(item.labels.node) && item.labels.?fence.orValue('') == 'true'
  node:
    name: item.labels.node
  # A claim for each alert: the Node is freed when the last one is resolved.
  claimName: item.fingerprint
  releaseWhen: item.status == 'resolved'
  # A peer that lags can say "firing" again after "resolved". Its startsAt makes that stale.
  time: "item.status == 'resolved' ? item.endsAt : item.startsAt"
  noteFrom: >-
    item.labels.?alertname.orValue('an alert') +
    item.?annotations.?summary.optMap(summary, ': ' + summary).orValue('')
  labels:
    alerts.example.com/fenced: "true"
  taints:
    - {key: alerts.example.com/fenced, effect: NoSchedule}
  # A silenced alert is never resolved. Keep this above the route's repeat_interval.
  ttl: 3h
