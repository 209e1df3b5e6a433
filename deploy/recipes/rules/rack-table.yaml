# Labels Nodes from a ConfigMap whose keys are Node names and whose values are racks:
#
#   kubectl -n kube-system create configmap racks --from-literal worker-1='Hall B, rack 7'
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata:
  name: rack-table
spec:
  nodeSelector: {}
  when:
    - object:
        apiVersion: v1
        kind: ConfigMap
        namespace: kube-system
        name: racks
        forEach: object.?data.orValue({}).map(name, name)
        node: {name: item}
  labelsFrom:
    example.com/rack: labelSlug(object.data[item])
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: labelsync-read-racks
  labels:
    labelsync.io/aggregate-to-watcher: "true"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [racks]
    verbs: [list, watch]
