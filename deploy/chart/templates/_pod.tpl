{{/* What every Pod has, labelsync's and NATS's: (list ROOT COMPONENT). */}}
{{- define "labelsync.placement" -}}
{{- $v := (first .).Values -}}
enableServiceLinks: false
securityContext:
  {{- toYaml $v.podSecurityContext | nindent 2 }}
{{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" }}
{{- with get $v $field }}
{{ toYaml (dict $field .) }}
{{- end }}
{{- end }}
{{- if or $v.gateTaints $v.tolerations }}
tolerations:
  {{- range $v.gateTaints }}
  - {key: {{ quote . }}, operator: Exists}
  {{- end }}
  {{- with $v.tolerations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "labelsync.selector" . | nindent 8 }}
affinity:
  {{- toYaml (merge (deepCopy $v.affinity) (include "labelsync.zoneSpread" . | fromYaml)) | nindent 2 }}
{{- end }}

{{/* As a second spread constraint, this would switch off both on Nodes that have no zone. */}}
{{- define "labelsync.zoneSpread" -}}
podAntiAffinity:
  preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 50
      podAffinityTerm:
        topologyKey: topology.kubernetes.io/zone
        labelSelector:
          matchLabels:
            {{- include "labelsync.selector" . | nindent 12 }}
{{- end }}

{{- define "labelsync.confinement" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources:
  {{- toYaml (get (first .).Values.resources (last .)) | nindent 2 }}
{{- end }}

{{/* The volume claim of a StatefulSet, from a storage value. */}}
{{- define "labelsync.dataClaim" -}}
volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      {{- with .className }}
      storageClassName: {{ quote . }}
      {{- end }}
      resources:
        requests: {storage: {{ quote .size }}}
{{- end }}

{{/* The folders that a service gets under /etc/labelsync, each with its volume source. */}}
{{- define "labelsync.files" -}}
{{- $root := first . }}{{ $command := last . }}{{ $v := $root.Values }}
{{- $roles := splitList " " (include "labelsync.roles" $command) }}
{{- if has "gateway" $roles }}
senders:
  configMap: {name: {{ $v.gateway.sendersConfigMap | default (include "labelsync.component" (list $root "senders")) | quote }}}
{{- with $v.gateway.tlsSecret }}
tls:
  secret: {secretName: {{ quote . }}}
{{- end }}
{{- end }}
{{- if and (has "watcher" $roles) $v.machines.kubeconfigSecret }}
machines:
  secret: {secretName: {{ quote $v.machines.kubeconfigSecret }}}
{{- end }}
{{- if and (has "openstack" $roles) $v.openstack.cloudsSecret }}
openstack:
  secret: {secretName: {{ quote $v.openstack.cloudsSecret }}}
{{- end }}
{{- if has $v.nats.auth (list "creds" "nkey") }}
nats-user:
  secret:
    secretName: {{ quote $v.nats.existingSecret }}
    items: [{key: {{ $command }}, path: user}]
{{- end }}
{{- with $v.nats.caSecret }}
nats-ca:
  secret:
    secretName: {{ quote . }}
    items: [{key: ca.crt, path: ca.crt}]
{{- end }}
{{- with $v.nats.clientCertSecret }}
nats-client:
  secret: {secretName: {{ quote . }}}
{{- end }}
{{- end }}

{{/* In seconds. The default is repeated for helm upgrade --reuse-values, which leaves out new values. */}}
{{- define "labelsync.shutdownDelay" -}}
{{ dig "shutdownDelaySeconds" 5 .Values.gateway | int }}
{{- end }}

{{/* The Pod template of a service: (list ROOT COMMAND). */}}
{{- define "labelsync.pod" -}}
{{- $root := first . }}{{ $command := last . }}{{ $v := $root.Values }}
{{- $files := include "labelsync.files" . | fromYaml }}
{{- $embedsNATS := and (eq $command "all") (not $v.nats.url) }}
{{- $annotations := deepCopy ($v.podAnnotations | default dict) }}
{{- if and (hasKey $files "senders") (not $v.gateway.sendersConfigMap) }}
  {{- /* A running Pod would get the new file only a minute or so after the upgrade. */}}
  {{- $_ := set $annotations "checksum/senders" (toJson $v.gateway.senders | sha256sum) }}
{{- end -}}
metadata:
  labels:
    {{- toYaml (merge (include "labelsync.selector" . | fromYaml) $v.podLabels) | nindent 4 }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ include "labelsync.component" . }}
  {{- if eq $command "gateway" }}
  terminationGracePeriodSeconds: {{ add 30 (include "labelsync.shutdownDelay" $root) }}
  {{- end }}
  {{- include "labelsync.placement" . | nindent 2 }}
  containers:
    - name: labelsync
      image: {{ printf "%s:%s" $v.image.repository ($v.image.tag | default $root.Chart.AppVersion) | quote }}
      imagePullPolicy: {{ $v.image.pullPolicy }}
      args: [{{ $command }}]
      env:
        {{- include "labelsync.env" . | nindent 8 }}
      {{- if and (eq $command "openstack") $v.openstack.envSecret }}
      envFrom:
        - secretRef: {name: {{ quote $v.openstack.envSecret }}}
      {{- end }}
      ports:
        - {name: ops, containerPort: 9090}
        {{- if hasKey $files "senders" }}
        - {name: events, containerPort: 8080}
        {{- end }}
      livenessProbe:
        httpGet: {path: /healthz, port: ops}
        timeoutSeconds: 5
        failureThreshold: 6
      {{- if eq $command "gateway" }}
      # A gateway that was ready once stays in its Service, so that senders get 503 while NATS is down.
      startupProbe:
        httpGet: {path: /readyz, port: ops}
        periodSeconds: 2
        timeoutSeconds: 5
        failureThreshold: 43200
      {{- end }}
      readinessProbe:
        httpGet: {path: {{ eq $command "gateway" | ternary "/healthz" "/readyz" }}, port: ops}
        periodSeconds: 5
        timeoutSeconds: 5
      {{- include "labelsync.confinement" . | nindent 6 }}
      {{- if or $files $embedsNATS $v.volumeMounts }}
      volumeMounts:
        {{- range $name, $_ := $files }}
        - {name: {{ $name }}, mountPath: /etc/labelsync/{{ $name }}, readOnly: true}
        {{- end }}
        {{- if $embedsNATS }}
        - {name: data, mountPath: /data}
        {{- end }}
        {{- with $v.volumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
  {{- if or $files $v.volumes }}
  volumes:
    {{- range $name, $source := $files }}
    - name: {{ $name }}
      {{- toYaml $source | nindent 6 }}
    {{- end }}
    {{- with $v.volumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- end }}
{{- end }}
