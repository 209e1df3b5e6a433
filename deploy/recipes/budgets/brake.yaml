# The brake for mistakes. A rule, gate or sender that wants to change more than a
# quarter of the Nodes changes none, and raises an alert. If the change is meant,
# run `labelsync approve SOURCE`. A smaller change waits only to be counted.
apiVersion: labelsync.io/v1alpha1
kind: NodeBudget
metadata:
  name: brake
spec:
  nodeSelector: {}
  clusterSelector: {}
  changes: [Evict, Cordon, Taint, Untaint, Relabel]
  haltAbove: 25%
