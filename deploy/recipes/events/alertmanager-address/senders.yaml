senders:
  - name: alertmanager-address
    tokenSHA256: REPLACE_ME # labelsync token alertmanager-address
    labels: [alerts.example.com/*]
    taints: [alerts.example.com/*]
    budget: {fence: 20%}
