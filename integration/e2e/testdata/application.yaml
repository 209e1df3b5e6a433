apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, namespace: e2e}
spec:
  minAvailable: 2
  selector:
    matchLabels: {app: web}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: e2e}
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers: [{name: main, image: "labelsync-test-sender:e2e", args: [idle]}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: batch, namespace: e2e}
spec:
  replicas: 2
  selector:
    matchLabels: {app: batch}
  template:
    metadata:
      labels: {app: batch}
    spec:
      containers: [{name: main, image: "labelsync-test-sender:e2e", args: [idle]}]
