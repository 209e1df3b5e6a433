# Keeps new Pods off a Node for an hour after a grave Falco finding.
#
# Set Falcosidekick's cloudevents.address to
# http://GATEWAY/v1/events?access_token=TOKEN, as that output sends no Authorization
# header. Falco's hostname must be the Node's name.
#
# Falcosidekick takes any answer as sent, also 401 and 503, and never tries again. So a
# wrong token, or an outage of the gateway or NATS, loses findings with no error there.
apiVersion: labelsync.io/v1alpha1
kind: EventRule
metadata:
  name: falco-quarantine
spec:
  senders: [falco]
  type: falco.rule.output.v1
  # For other sources, such as k8s_audit or aws_cloudtrail, hostname is where the
  # collector runs, which has nothing to do with the finding.
  match: data.?source.orValue('') == 'syscall' && data.priority in ['Emergency', 'Alert', 'Critical']
  node:
    name: data.hostname
  noteFrom: "'Falco: ' + data.rule"
  labels:
    security.example.com/quarantined: "true"
  annotationsFrom:
    security.example.com/rule: data.rule
  taints:
    - {key: security.example.com/quarantined, effect: NoSchedule}
  # Falco never says that a finding is over. Each new one starts the hour again.
  ttl: 1h
