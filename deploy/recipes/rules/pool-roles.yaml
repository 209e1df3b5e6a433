# Gives each Node a role named after its pool, for the ROLES column of
# `kubectl get nodes`. It needs no Cluster API. Keep the labels that your platform sets.
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata:
  name: pool-roles
spec:
  nodeSelector: {}
  copyLabels:
    # The expression makes a map such as {'pool/batch': ''}, which is empty for a Node in no pool.
    - from: |
        cel.bind(pool,
          node.metadata.labels[?'karpenter.sh/nodepool']
            .or(node.metadata.labels[?'eks.amazonaws.com/nodegroup'])
            .or(node.metadata.labels[?'cloud.google.com/gke-nodepool'])
            .or(node.metadata.labels[?'kubernetes.azure.com/agentpool'])
            .orValue(''),
          pool in ['', 'control-plane', 'master'] ? {} : {'pool/' + pool: ''})
      prefix: pool/
      as: node-role.kubernetes.io/
