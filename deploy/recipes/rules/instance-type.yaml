# The instance type that the Node's AWSMachine or GCPMachine asks for. A Node
# without such an object gets no label.
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata:
  name: instance-type
spec:
  nodeSelector: {}
  when:
    - expression: infraMachine != null && has(infraMachine.spec.instanceType)
  labelsFrom:
    example.com/instance-type: infraMachine.spec.instanceType
