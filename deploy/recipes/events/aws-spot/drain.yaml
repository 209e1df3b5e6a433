# Optional, beside rule.yaml: evicts the instance's Pods within their
# PodDisruptionBudgets, in the two minutes that are left.
#
# It needs the chart's drain.enabled, and the last lines of senders.yaml. It is a
# rule of its own, so that the taint lands even while a budget holds the drain.
apiVersion: labelsync.io/v1alpha1
kind: EventRule
metadata:
  name: spot-drain
spec:
  senders: [aws-spot]
  type: eventbridge
  # A warning that comes late would drain an instance that was stopped and has come back.
  match: >-
    data['detail-type'] == 'EC2 Spot Instance Interruption Warning' &&
    timestamp(event.time) - timestamp(data.time) < duration('5m')
  node:
    instanceID: data.detail['instance-id']
  time: data.time
  noteFrom: "'EC2 will ' + data.detail['instance-action'] + ' this Spot instance'"
  # With forceAfter: 1m, and NoExecute in the sender's effects, the Pods that are
  # blocked or awaited also get to stop cleanly before the instance does.
  drain: {}
  ttl: 15m
