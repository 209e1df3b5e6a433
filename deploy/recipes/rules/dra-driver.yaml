# Lifts example.com/gpu-not-ready once the DRA driver has published a ResourceSlice
# for the Node. Put in your driver's name. resource.k8s.io/v1 needs Kubernetes 1.34.
apiVersion: labelsync.io/v1alpha1
kind: NodeGate
metadata:
  name: dra-driver
spec:
  nodeSelector: {}
  taint: {key: example.com/gpu-not-ready}
  until:
    - object:
        apiVersion: resource.k8s.io/v1
        kind: ResourceSlice
        match: object.spec.driver == 'gpu.example.com' && has(object.spec.nodeName)
        node: {name: object.spec.nodeName}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: labelsync-read-resourceslices
  labels:
    labelsync.io/aggregate-to-watcher: "true"
rules:
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list, watch]
