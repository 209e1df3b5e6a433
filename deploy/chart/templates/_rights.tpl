{{/*
What each service may do, by where it holds: cluster, local (the release's
namespace), default (that namespace) or fleet (the Clusters' namespaces).
The integration tests run with exactly these.
*/}}
{{- define "labelsync.rights.watcher" -}}
{{- $v := .Values }}
{{- $machinesHere := and (ne $v.machines.mode "ignore") (not $v.machines.kubeconfigSecret) }}
cluster:
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}
  - {apiGroups: [labelsync.io], resources: [noderules, nodegates, eventrules, nodebudgets], verbs: [get, list, watch]}
  - {apiGroups: [labelsync.io], resources: [noderules/status, nodegates/status, eventrules/status, nodebudgets/status], verbs: [patch]}
  {{- if or $machinesHere $v.fleet.enabled }}
  - {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [get, list, watch]}
  {{- end }}
  {{- if $machinesHere }}
  - {apiGroups: [cluster.x-k8s.io], resources: [machines, machinesets, machinedeployments], verbs: [get, list, watch]}
  {{- with $v.machines.infrastructureResources }}
  - {apiGroups: {{ $v.machines.infrastructureGroups | default (list "infrastructure.cluster.x-k8s.io") | toJson }}, resources: {{ toJson . }}, verbs: [get, list, watch]}
  {{- end }}
  {{- end }}
{{- if $v.fleet.enabled }}
fleet:
  - {{ include "labelsync.rights.kubeconfigs" . }}
{{- else }}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [list, watch]}
default:
  - {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}
local:
  {{- /* RBAC cannot limit create to a name. */}}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $v.instance }}-watcher], verbs: [get, update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $v.instance }}-state], verbs: [get, list, watch, update, patch]}
{{- end }}

{{- define "labelsync.rights.worker" -}}
{{- if .Values.fleet.enabled }}
fleet:
  - {{ include "labelsync.rights.kubeconfigs" . }}
{{- else }}
cluster:
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  {{- /* An upgrade with --reuse-values has no drain. */}}
  {{- if (.Values.drain).enabled }}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  {{- end }}
{{- end }}
{{- end }}

{{- define "labelsync.rights.gateway" -}}
cluster:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
{{- end }}

{{- define "labelsync.rights.openstack" -}}
{{- end }}

{{- define "labelsync.rights.kubeconfigs" -}}
{apiGroups: [""], resources: [secrets], verbs: [get]
{{- with .Values.fleet.clusterNames }}, resourceNames: [{{ join "-kubeconfig, " . }}-kubeconfig]{{ end -}}
}
{{- end }}
