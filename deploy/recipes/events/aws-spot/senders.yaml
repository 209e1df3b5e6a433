senders:
  - name: aws-spot
    tokenSHA256: REPLACE_ME # labelsync token aws-spot
    labels: [spot.example.com/interruption]
    taints: [spot.example.com/interruption]
    # A whole pool can be reclaimed at once, and no Node of it should get new Pods.
    budget: {fence: unlimited}
    # For drain.yaml, use these in place of the line above.
    # budget: {fence: unlimited, evict: unlimited}
    # drain: true
