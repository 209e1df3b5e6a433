# Keeps the token of an SNS subscription in a claim that is for no Node. Read it with
#
#   labelsync claim list --sender aws-sns -o json
#
# and confirm with your own AWS credentials:
#
#   aws sns confirm-subscription --topic-arn TOPIC --token TOKEN --authenticate-on-unsubscribe true
#
# Then delete this rule. Its claim is pending until you release it, or for an hour.
apiVersion: labelsync.io/v1alpha1
kind: EventRule
metadata:
  name: sns-confirm
spec:
  senders: [aws-sns]
  type: sns
  match: data.Type == 'SubscriptionConfirmation'
  # No Node both has and lacks a label.
  node:
    selector: "'none,!none'"
  claimName: data.TopicArn
  annotationsFrom:
    sns.example.com/topic: data.TopicArn
    sns.example.com/token: data.Token
  ttl: 1h
