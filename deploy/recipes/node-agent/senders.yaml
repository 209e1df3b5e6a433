senders:
  - name: gpu-agent
    serviceAccount: gpu-system/agent
    ownNodeOnly: true
    taints: [example.com/gpu-broken]
    effects: [NoExecute]
    # For a drain, use this in place of the two lines above.
    # drain: true
