# Labels a Node with the version of the last system-upgrade-controller Job that
# succeeded on it. The label stays when the Job is deleted.
#
# Do not use the label in a Plan's nodeSelector. A Node that leaves the selector frees its
# place at once, so the next Node starts without waiting for postCompleteDelay.
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata:
  name: patch-level
spec:
  nodeSelector: {}
  when:
    - jobSucceeded:
        namespace: system-upgrade
        # With several Plans, make a rule and a label for each, and select its
        # Jobs with matchLabels: {upgrade.cattle.io/plan: NAME}.
        selector:
          matchExpressions:
            - {key: upgrade.cattle.io/plan, operator: Exists}
        nodeLabel: upgrade.cattle.io/node
  labelsFrom:
    example.com/patch-level: job.metadata.labels['upgrade.cattle.io/version']
