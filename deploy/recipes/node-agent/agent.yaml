# An agent that has its own Node evacuated while a check fails, and gives the
# Node back when the check passes. Its entry for the senders file is in senders.yaml.
#
# NoExecute ignores PodDisruptionBudgets. To drain the Node within them instead, put
# "drain": {} in place of the claim's "taints", and set the chart's drain.enabled. A drain
# leaves a DaemonSet's Pods, so the agent stays and can release the claim.
apiVersion: v1
kind: Namespace
metadata: {name: gpu-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: agent, namespace: gpu-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: gpu-system}
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      serviceAccountName: agent
      automountServiceAccountToken: false
      # Without this the agent is evicted by its own taint, and nothing releases the claim.
      tolerations:
        - {key: example.com/gpu-broken, operator: Exists}
      securityContext: {runAsNonRoot: true, runAsUser: 65532}
      containers:
        - name: agent
          image: busybox:stable
          env:
            - {name: GATEWAY, value: "http://labelsync-gateway.labelsync-system.svc:8080"}
            - name: NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          command:
            - sh
            - -c
            - |
              # Put your own check here.
              healthy() { [ ! -e /tmp/broken ]; }

              send() {
                timeout 20 wget -q -O /dev/null --header "Authorization: Bearer $(cat /var/run/labelsync/token)" \
                  --header 'Content-Type: application/json' --post-data "$2" "$GATEWAY/v1/webhooks/io.labelsync.claim.$1.v1"
              }
              # It sends on each change, and again until the gateway has taken it.
              trap exit TERM
              while true; do
                if healthy; then
                  [ "$sent" = release ] || { sent= && send release '{"name": "gpu.'$NODE'"}' && sent=release; }
                else
                  [ "$sent" = set ] || { sent= && send set '{"name": "gpu.'$NODE'", "node": {"name": "'$NODE'"},
                    "taints": [{"key": "example.com/gpu-broken", "effect": "NoExecute"}]}' && sent=set; }
                fi
                sleep 2
              done
          volumeMounts:
            - {name: token, mountPath: /var/run/labelsync, readOnly: true}
      volumes:
        - name: token
          projected:
            sources:
              - serviceAccountToken: {audience: labelsync, path: token}
