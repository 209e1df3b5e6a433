# Gives each Node in a MachinePool's providerIDList the pool's name, and its labels
# under pool.example.com/. In a fleet, a Cluster sees only its own pools.
#
# Many providers make no Machines for a pool, and a MachinePool takes no taints. To
# taint its Nodes, add taints here, and a test of object.metadata.name to match.
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata:
  name: machine-pool
spec:
  nodeSelector: {}
  when:
    - object:
        apiVersion: cluster.x-k8s.io/v1beta2
        kind: MachinePool
        readFrom: Management
        forEach: object.spec.?providerIDList.orValue([])
        match: cluster == null || object.spec.clusterName == cluster.metadata.name
        node: {providerID: item}
  labelsFrom:
    example.com/machine-pool: labelValue(object.metadata.name)
  copyLabels:
    - {from: object.metadata.labels, prefix: pool.example.com/}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: labelsync-read-machinepools
  labels:
    labelsync.io/aggregate-to-watcher: "true"
rules:
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinepools]
    verbs: [list, watch]
