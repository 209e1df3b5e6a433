# Lifts cni.istio.io/not-ready once the Istio CNI Pod on the Node is Ready.
# Nodes must register with the taint: see docs/gates.md.
# In ambient mode, add a second podReady for ztunnel, or Pods can land on a Node
# whose proxy does not work yet.
apiVersion: labelsync.io/v1alpha1
kind: NodeGate
metadata:
  name: istio-cni
spec:
  nodeSelector: {}
  taint: {key: cni.istio.io/not-ready}
  until:
    - podReady:
        # As it stands, a Pod in any namespace counts. Name yours, so that no
        # tenant's Pod with the same label can open the gate:
        # namespace: istio-system
        selector:
          matchLabels: {k8s-app: istio-cni-node}
  # true also puts the taint back, as NoSchedule, while the Pod is not Ready.
  # cluster-autoscaler must then know it as a status taint: see docs/autoscalers.md.
  retaint: false
