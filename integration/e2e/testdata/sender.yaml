apiVersion: v1
kind: Namespace
metadata: {name: e2e}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: sender, namespace: e2e}
spec:
  selector:
    matchLabels: {app: sender}
  template:
    metadata:
      labels: {app: sender}
    spec:
      tolerations: [{operator: Exists}]
      containers:
        - {name: sender, image: "labelsync-test-sender:e2e", args: [idle]}
