senders:
  - name: aws-sns
    tokenSHA256: REPLACE_ME # labelsync token aws-sns
    labels: [spot.example.com/rebalance]
    taints: [spot.example.com/rebalance]
    annotations: [sns.example.com/*] # only for confirm.yaml
