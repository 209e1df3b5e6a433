# Keeps two Ready gateway Nodes in each zone of a pool. This is not a lock:
# while the role passes to another Node, a zone can have one more or one fewer.
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata:
  name: gateways
spec:
  nodeSelector:
    matchLabels: {node-restriction.kubernetes.io/pool: edge}
    # New Nodes that have no zone yet would otherwise get two gateways of their own.
    matchExpressions:
      - {key: topology.kubernetes.io/zone, operator: Exists}
  when:
    - condition: {type: Ready, status: "True"}
  pick:
    count: 2
    topologyKey: topology.kubernetes.io/zone
  labels:
    node-role.kubernetes.io/gateway: ""
