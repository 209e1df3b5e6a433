{{- /* --reuse-values leaves out the default of a value that an earlier release lacked. */}}
{{- if ne (toString .Values.watcher.aggregateRoles) "false" }}
{{- $pair := list . (ternary "all" "watcher" (eq .Values.mode "single")) }}
{{- $account := include "labelsync.component" $pair }}
{{- $metadata := dict "name" (print $account "-aggregated") "labels" (include "labelsync.selector" $pair | fromYaml) }}
{{- /* It grants nothing until some ClusterRole has the label. Kubernetes fills in its rules, so they are left out. */}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- toYaml $metadata | nindent 2 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {labelsync.io/aggregate-to-watcher: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
