{{/* The variables of a service: (list ROOT COMMAND). */}}
{{- define "labelsync.env" -}}
{{- $root := first . }}{{ $command := last . }}{{ $v := $root.Values }}
{{- $roles := splitList " " (include "labelsync.roles" $command) }}
{{- $env := dict
  "LABELSYNC_INSTANCE" $v.instance
  "LABELSYNC_LOG_LEVEL" $v.logLevel
  "LABELSYNC_FLEET" $v.fleet.enabled
  "OTEL_EXPORTER_OTLP_ENDPOINT" $v.tracing.endpoint }}
{{- if or (has "watcher" $roles) (has "worker" $roles) }}
  {{- $_ := set $env "LABELSYNC_DRY_RUN" $v.dryRun }}
  {{- $_ := set $env "LABELSYNC_FLEET_NAMESPACES" (ternary (join "," $v.fleet.namespaces) "" $v.fleet.enabled) }}
{{- end }}
{{- if has "watcher" $roles }}
  {{- $_ := set $env "LABELSYNC_OWN_PODS" (ternary "" (printf "app.kubernetes.io/name=labelsync,app.kubernetes.io/instance=%s" $v.instance) $v.fleet.enabled) }}
  {{- $_ := set $env "LABELSYNC_MACHINES" $v.machines.mode }}
  {{- $_ := set $env "LABELSYNC_MACHINE_CLUSTER" $v.machines.cluster }}
  {{- $_ := set $env "LABELSYNC_MACHINE_LABELS" (join "," $v.machines.labels) }}
  {{- $_ := set $env "LABELSYNC_MACHINE_ANNOTATIONS" (join "," $v.machines.annotations) }}
  {{- $_ := set $env "LABELSYNC_MACHINE_KUBECONFIG" (and $v.machines.kubeconfigSecret "/etc/labelsync/machines/value") }}
{{- end }}
{{- if has "worker" $roles }}
  {{- $_ := set $env "LABELSYNC_WORKER_CONCURRENCY" $v.worker.concurrency }}
{{- end }}
{{- if has "gateway" $roles }}
  {{- $_ := set $env "LABELSYNC_SENDERS_FILE" "/etc/labelsync/senders/senders.yaml" }}
  {{- $_ := set $env "LABELSYNC_GATEWAY_TLS_CERT_FILE" (and $v.gateway.tlsSecret "/etc/labelsync/tls/tls.crt") }}
  {{- $_ := set $env "LABELSYNC_GATEWAY_TLS_KEY_FILE" (and $v.gateway.tlsSecret "/etc/labelsync/tls/tls.key") }}
{{- end }}
{{- if eq $command "gateway" }}
  {{- $_ := set $env "LABELSYNC_GATEWAY_SHUTDOWN_DELAY" (printf "%ss" (include "labelsync.shutdownDelay" $root)) }}
{{- end }}
{{- if has "openstack" $roles }}
  {{- $_ := set $env "LABELSYNC_OPENSTACK_INTERVAL" $v.openstack.interval }}
  {{- $_ := set $env "LABELSYNC_OPENSTACK_CLUSTER" $v.openstack.cluster }}
  {{- $_ := set $env "OS_CLIENT_CONFIG_FILE" (and $v.openstack.cloudsSecret "/etc/labelsync/openstack/clouds.yaml") }}
  {{- $_ := set $env "OS_CLOUD" (and $v.openstack.cloudsSecret $v.openstack.cloud) }}
{{- end }}

{{- $url := $v.nats.url }}
{{- if include "labelsync.ownNATS" $root }}
  {{- $servers := list }}
  {{- range until (int $v.nats.replicas) }}
    {{- $servers = append $servers (printf "nats://%s:4222" (include "labelsync.natsHost" (list $root .))) }}
  {{- end }}
  {{- $url = join "," $servers }}
{{- end }}
{{- if $url }}
  {{- $_ := set $env "LABELSYNC_NATS_REPLICAS" $v.nats.replicas }}
  {{- $_ := set $env "LABELSYNC_NATS_CREDS_FILE" (and (eq $v.nats.auth "creds") "/etc/labelsync/nats-user/user") }}
  {{- $_ := set $env "LABELSYNC_NATS_NKEY_FILE" (and (eq $v.nats.auth "nkey") "/etc/labelsync/nats-user/user") }}
  {{- $_ := set $env "LABELSYNC_NATS_CA_FILE" (and $v.nats.caSecret "/etc/labelsync/nats-ca/ca.crt") }}
  {{- $_ := set $env "LABELSYNC_NATS_CERT_FILE" (and $v.nats.clientCertSecret "/etc/labelsync/nats-client/tls.crt") }}
  {{- $_ := set $env "LABELSYNC_NATS_KEY_FILE" (and $v.nats.clientCertSecret "/etc/labelsync/nats-client/tls.key") }}
{{- end -}}
- name: LABELSYNC_NAMESPACE
  valueFrom:
    fieldRef: {fieldPath: metadata.namespace}
{{- if and $url (eq $v.nats.auth "password") }}
{{- $url = replace "://" (printf "://%s:$(NATS_PASSWORD)@" $command) $url }}
- name: NATS_PASSWORD
  valueFrom:
    secretKeyRef: {name: {{ include "labelsync.natsSecret" $root | quote }}, key: {{ $command }}}
{{- end }}
{{- $_ := set $env "LABELSYNC_NATS_URL" $url }}
{{- range $v.env }}{{ $_ := unset $env .name }}{{ end }}
{{- range $name, $value := $env }}
{{- if $value }}
- {name: {{ $name }}, value: {{ quote $value }}}
{{- end }}
{{- end }}
{{- with $v.env }}
{{ toYaml . }}
{{- end }}
{{- end }}
