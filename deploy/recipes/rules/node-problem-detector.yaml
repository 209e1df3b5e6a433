# Keeps new Pods off Nodes on which node-problem-detector finds a fault. `for`
# rides out a blip, and `clearAfter` keeps a flapping Node fenced. The budget
# stops a faulty detector from fencing the whole cluster.
#
# The kernel conditions come from log lines. They stay True until the detector
# restarts, and then turn False unless the line is under five minutes old, mended or
# not. So a restart of the detector frees the Node ten minutes later.
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata:
  name: npd-kernel
spec:
  nodeSelector: {}
  when:
    - anyOf:
        - {condition: {type: KernelDeadlock, status: "True"}, for: 30s}
        - {condition: {type: ReadonlyFilesystem, status: "True"}, for: 30s}
  clearAfter: 10m
  taints:
    - {key: example.com/kernel-problem, effect: NoSchedule}
  budget: {fence: 25%}
---
# The detector's own manifest reports neither of these conditions. Start it with
# --config.custom-plugin-monitor=/config/systemd-monitor-counter.json.
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata:
  name: npd-restarts
spec:
  nodeSelector: {}
  when:
    - anyOf:
        - {condition: {type: FrequentKubeletRestart, status: "True"}, for: 2m}
        - {condition: {type: FrequentContainerdRestart, status: "True"}, for: 2m}
  clearAfter: 30m
  taints:
    - {key: example.com/frequent-restarts, effect: PreferNoSchedule}
