# Gives a Node its BareMetalHost's labels under rack.example.com/, and the host's
# vendor once it has been inspected. The providerID is the one that Cluster API's
# Metal3 provider sets by default.
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata:
  name: metal3-host
spec:
  nodeSelector: {}
  when:
    - object:
        apiVersion: metal3.io/v1alpha1
        kind: BareMetalHost
        readFrom: Management
        match: has(object.spec.consumerRef)
        node:
          providerID: >-
            'metal3://' + object.metadata.namespace + '/' + object.metadata.name + '/' + object.spec.consumerRef.name
  labelsFrom:
    example.com/vendor: object.?status.hardware.systemVendor.manufacturer.optMap(name, labelSlug(name))
  copyLabels:
    - {from: object.metadata.labels, prefix: rack.example.com/, as: topology.example.com/}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: labelsync-read-baremetalhosts
  labels:
    labelsync.io/aggregate-to-watcher: "true"
rules:
  - apiGroups: [metal3.io]
    resources: [baremetalhosts]
    verbs: [list, watch]
