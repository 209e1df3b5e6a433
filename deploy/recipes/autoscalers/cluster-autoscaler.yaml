# cluster-autoscaler's flags for the recipes beside this folder. Add those of the recipes
# that you use to its container's args. `labelsync doctor` prints the ones for your own keys.
args:
  # Gates lift these. For one with retaint, pass --status-taint instead.
  - --startup-taint=cni.istio.io/not-ready
  - --startup-taint=ebs.csi.aws.com/agent-not-ready
  - --startup-taint=example.com/gpu-not-ready
  - --startup-taint=example.com/storage-unchecked
  - --startup-taint=node.cilium.io/agent-not-ready
  # These come and go on working Nodes.
  - --status-taint=alerts.example.com/fenced
  - --status-taint=example.com/kernel-problem
  - --status-taint=example.com/network-unhealthy
  - --status-taint=example.com/storage-unhealthy
  - --status-taint=health.example.com/azure
  - --status-taint=security.example.com/quarantined
  - --status-taint=spot.example.com/interruption
  # These differ from Node to Node, which matters only with --balance-similar-node-groups.
  - --balancing-ignore-label=alerts.example.com/fenced
  - --balancing-ignore-label=example.com/canary
  - --balancing-ignore-label=example.com/patch-level
  - --balancing-ignore-label=health.example.com/azure
  - --balancing-ignore-label=node-role.kubernetes.io/gateway
  - --balancing-ignore-label=security.example.com/quarantined
  - --balancing-ignore-label=spot.example.com/interruption
  - --balancing-ignore-label=spot.example.com/rebalance
  - --balancing-ignore-label=topology.example.com/rack
  - --balancing-ignore-label=topology.example.com/room
