# Steers new Pods away from an EC2 Spot instance that is at risk of being reclaimed.
# EventBridge publishes the event to an SNS topic, which posts it as text in "Message".
#
# 1. Apply confirm.yaml. SNS delivers nothing until its subscription is confirmed, and
#    the gateway calls nobody.
# 2. Subscribe https://GATEWAY/v1/webhooks/sns?access_token=TOKEN to the topic, with raw
#    message delivery off. SNS needs a public address and a publicly trusted certificate.
# 3. Confirm as confirm.yaml says.
#
# SNS sends no bearer token, hence the URL. That token is the only proof of the sender:
# the gateway checks no SNS signature. Whoever may publish to the topic, or read its
# subscriptions, can act as this sender.
#
# By default SNS tries a 503 three more times, 20 s apart. Give the subscription a
# longer delivery policy to outlast an outage.
apiVersion: labelsync.io/v1alpha1
kind: EventRule
metadata:
  name: spot-rebalance
spec:
  senders: [aws-sns]
  type: sns
  # A list of one, so that the rest reads the inner event as item.
  forEach: "data.Type == 'Notification' ? [json.decode(data.Message)] : []"
  # EventBridge retries for 24 hours, so an event can be older than its ttl. event.time is the arrival.
  match: >-
    item[?'detail-type'].orValue('') == 'EC2 Instance Rebalance Recommendation' &&
    timestamp(event.time) - timestamp(item.time) < duration('2h')
  node:
    instanceID: item.detail['instance-id']
  time: item.time
  noteFrom: item['detail-type']
  labels:
    spot.example.com/rebalance: recommended
  taints:
    - {key: spot.example.com/rebalance, effect: PreferNoSchedule}
  # No event says that the risk is over.
  ttl: 2h
