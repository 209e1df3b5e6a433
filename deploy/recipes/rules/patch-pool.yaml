# Patches the pool "batch" to the level v2: two Nodes at a time, in one zone at a
# time, on Saturday nights. A Node that does not come back Ready stops the rollout.
# For the next patch, replace each v2. It needs the chart value drain.enabled.
#
# The patch is a Job for each Node, which starts once the Node has the label
# example.com/patch=v2, tolerates the cordon, and succeeds after the reboot. A Plan
# of system-upgrade-controller with that nodeSelector and version makes such Jobs.
#
# The budget comes first, so that it is in force before the drain is wanted.
apiVersion: labelsync.io/v1alpha1
kind: NodeBudget
metadata:
  name: patching
spec:
  nodeSelector:
    matchLabels: {example.com/pool: batch}
  sources: [rule/patch-drain]
  maxNodes: 2
  # Nodes that are down or cordoned for other reasons slow the rollout too.
  maxUnavailable: 2
  topologyKey: topology.kubernetes.io/zone
  maxDomains: 1
  windows:
    - {days: [Sat], from: "22:00", to: "04:00", timeZone: Europe/Berlin}
---
# 1. Drain each Node that lacks the level.
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata:
  name: patch-drain
spec:
  nodeSelector:
    matchLabels: {example.com/pool: batch}
    matchExpressions:
      - {key: example.com/patch-level, operator: NotIn, values: [v2]}
  drain: {}
  # The label waits for the NodeBudget with the drain, and tells this drain from any other.
  labels: {example.com/patching: v2}
  # This still holds if the NodeBudget is deleted.
  budget: {evict: 2}
---
# 2. Start the patch once the Node is empty.
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata:
  name: patch-start
spec:
  nodeSelector:
    matchLabels: {example.com/patching: v2}
  when:
    - drained: true
  labels: {example.com/patch: v2}
---
# 3. Set the level after the Job. The first rule then lets go, which uncordons the Node.
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata:
  name: patch-done
spec:
  nodeSelector: {}
  when:
    - jobSucceeded:
        namespace: system-upgrade
        selector:
          matchLabels: {upgrade.cattle.io/plan: patch}
        nodeLabel: upgrade.cattle.io/node
  labelsFrom:
    example.com/patch-level: job.metadata.labels['upgrade.cattle.io/version']
