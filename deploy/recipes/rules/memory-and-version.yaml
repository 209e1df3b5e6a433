# A Node reports a little less memory than its machine has, so the line is drawn below 256Gi.
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata:
  name: high-memory
spec:
  nodeSelector: {}
  when:
    - expression: quantity(node.status.?capacity.?memory.orValue('0')).isGreaterThan(quantity('240Gi'))
  labels:
    example.com/high-memory: "true"
---
# Steers new Pods away from kubelets before 1.34. A suffix such as -eks-1a2b3c marks a
# pre-release, which comes before 1.34.0; the -0 here comes before every one of those.
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata:
  name: old-kubelet
spec:
  nodeSelector: {}
  when:
    - expression: isSemver(node.status.nodeInfo.kubeletVersion, true)
    - expression: semver(node.status.nodeInfo.kubeletVersion, true).isLessThan(semver('1.34.0-0'))
  taints:
    - {key: example.com/old-kubelet, effect: PreferNoSchedule}
