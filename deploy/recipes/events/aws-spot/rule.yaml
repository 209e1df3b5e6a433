# Keeps new Pods off an EC2 Spot instance that is about to be reclaimed.
#
# In EventBridge, match source "aws.ec2" and the detail-type below, and target an
# API destination: POST https://GATEWAY/v1/webhooks/eventbridge. Give its
# connection the API key "Authorization" with the value "Bearer TOKEN".
apiVersion: labelsync.io/v1alpha1
kind: EventRule
metadata:
  name: spot-interruption
spec:
  senders: [aws-spot]
  type: eventbridge
  # EventBridge retries for 24 hours. The warning is for two minutes, so a later one could
  # only fence an instance that was stopped and has come back. event.time is the arrival.
  match: >-
    data['detail-type'] == 'EC2 Spot Instance Interruption Warning' &&
    timestamp(event.time) - timestamp(data.time) < duration('5m')
  node:
    instanceID: data.detail['instance-id']
  # EventBridge delivers in any order.
  time: data.time
  noteFrom: "data['detail-type'] + ': ' + data.detail['instance-action']"
  labelsFrom:
    spot.example.com/interruption: data.detail['instance-action']
  # To evict the Pods too, apply drain.yaml.
  taints:
    - {key: spot.example.com/interruption, effect: NoSchedule}
  # No event follows the warning, and a stopped instance may come back.
  ttl: 15m
