# Keeps new Pods off a Node while an alert with the label fence="true" fires for its
# address, as in instance="192.0.2.21:9100".
#
# Take the routes and receiver of ../alertmanager/alertmanager.yaml, with this sender's
# token and group_by: [instance].
#
# instance is where Prometheus scraped. Mark only alerts whose exporter reports on its
# own host, from that host's network, as node_exporter does. An alert from
# kube-state-metrics has the exporter's address, whichever Node it is about.
apiVersion: labelsync.io/v1alpha1
kind: EventRule
metadata:
  name: alert-fence-address
spec:
  senders: [alertmanager-address]
  type: alertmanager
  forEach: data.alerts
  match: has(item.labels.instance) && item.labels.?fence.orValue('') == 'true'
  node:
    address: item.labels.instance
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
