{{- range $command := splitList " " (include "labelsync.services" .) }}
{{- $pair := list $ $command }}
{{- $replicas := dig $command "replicas" 1 $.Values.AsMap | int }}
{{- $autoscaled := and (eq $command "worker") (ne $.Values.worker.autoscaling.kind "none") }}
{{- $stateful := and (eq $command "all") (not $.Values.nats.url) }}
---
apiVersion: apps/v1
kind: {{ ternary "StatefulSet" "Deployment" $stateful }}
metadata:
  {{- include "labelsync.metadata" $pair | nindent 2 }}
spec:
  {{- if not $autoscaled }}
  replicas: {{ $replicas }}
  {{- end }}
  {{- if and (eq $command "gateway") (gt $replicas 1) }}
  # Each old gateway has stopped before its successor counts, so none has the old senders when the rollout ends.
  minReadySeconds: {{ include "labelsync.shutdownDelay" $ }}
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "labelsync.selector" $pair | nindent 6 }}
  template:
    {{- include "labelsync.pod" $pair | nindent 4 }}
  {{- if $stateful }}
  serviceName: {{ include "labelsync.component" (list $ "gateway") }}
  # So that an update replaces a Pod that never became ready.
  podManagementPolicy: Parallel
  {{- include "labelsync.dataClaim" $.Values.single.storage | nindent 2 }}
  {{- end }}
---
{{ include "labelsync.disruptionBudget" $pair }}
{{- end }}

{{- define "labelsync.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "labelsync.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "labelsync.selector" . | nindent 6 }}
{{- end }}
