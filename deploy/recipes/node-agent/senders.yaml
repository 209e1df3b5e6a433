senders:
  - name: gpu-agent
    serviceAccount: gpu-system/agent
    ownNodeOnly: true
    taints: [example.com/gpu-broken]
    effects: [NoExecute]
