# Taints a Node once NetworkHealthy is False, and keeps the taint until it is True.
# An agent that dies leaves its condition Unknown, which is no sign of recovery.
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata:
  name: until-healthy
spec:
  nodeSelector: {}
  when:
    - {condition: {type: NetworkHealthy, status: "True"}, not: true}
    - anyOf:
        - condition: {type: NetworkHealthy, status: "False"}
        # So Unknown keeps the taint, and never adds it.
        - expression: node.spec.?taints.orValue([]).exists(t, t.key == 'example.com/network-unhealthy')
  taints:
    - {key: example.com/network-unhealthy, effect: NoSchedule}
