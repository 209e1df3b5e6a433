# Labels and taints for the Nodes of a Karpenter NodePool. An edit of the NodePool's
# template makes Karpenter replace its Nodes; an edit here changes them in place.
#
# Karpenter does not know of these entries. It starts no Node for a Pod that selects on
# one of the labels, so have Pods select on karpenter.sh/nodepool.
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata:
  name: karpenter-batch
spec:
  nodeSelector:
    matchLabels: {karpenter.sh/nodepool: batch}
  labels:
    node-role.kubernetes.io/batch: ""
    example.com/cost-centre: research
  taints:
    - {key: example.com/batch, value: "true", effect: NoSchedule}
---
# Keeps Pods off a new Node until those entries are on it. Put this taint,
# with the effect NoSchedule, in the NodePool's spec.template.spec.startupTaints.
apiVersion: labelsync.io/v1alpha1
kind: NodeGate
metadata:
  name: karpenter-batch
spec:
  nodeSelector:
    matchLabels: {karpenter.sh/nodepool: batch}
  taint: {key: example.com/unlabelled}
