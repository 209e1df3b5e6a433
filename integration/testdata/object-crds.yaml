# Other projects' kinds, with only the fields that the recipes read and a few beside them.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: baremetalhosts.metal3.io
spec:
  group: metal3.io
  names: {kind: BareMetalHost, plural: baremetalhosts}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                online: {type: boolean}
                consumerRef:
                  type: object
                  properties: {apiVersion: {type: string}, kind: {type: string}, namespace: {type: string}, name: {type: string}}
            status:
              type: object
              properties:
                hardware:
                  type: object
                  properties:
                    systemVendor:
                      type: object
                      properties: {manufacturer: {type: string}, productName: {type: string}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machinepools.cluster.x-k8s.io
spec:
  group: cluster.x-k8s.io
  names: {kind: MachinePool, plural: machinepools}
  scope: Namespaced
  versions:
    - name: v1beta2
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [clusterName]
              properties:
                clusterName: {type: string}
                providerIDList: {type: array, items: {type: string}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: awsmachines.infrastructure.cluster.x-k8s.io
  labels: {cluster.x-k8s.io/v1beta1: v1beta2}
spec:
  group: infrastructure.cluster.x-k8s.io
  names: {kind: AWSMachine, plural: awsmachines}
  scope: Namespaced
  versions:
    - name: v1beta2
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [instanceType]
              properties:
                instanceType: {type: string}
                providerID: {type: string}
