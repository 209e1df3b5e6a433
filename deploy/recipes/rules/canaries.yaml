# Labels a tenth of a pool as canaries. Raising the count adds Nodes and keeps
# the first ones. A kubelet cannot set the pool's label, so it cannot join in.
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata:
  name: canaries
spec:
  nodeSelector:
    matchLabels: {node-restriction.kubernetes.io/pool: web}
  pick:
    count: 10%
  labels:
    example.com/canary: "true"
