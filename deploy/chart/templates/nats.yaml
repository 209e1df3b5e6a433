{{- if include "labelsync.ownNATS" . }}
{{- $pair := list . "nats" }}
{{- $name := include "labelsync.component" $pair }}
apiVersion: v1
kind: Service
metadata:
  {{- include "labelsync.metadata" $pair | nindent 2 }}
spec:
  clusterIP: None
  # The servers must find each other before any of them is ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "labelsync.selector" $pair | nindent 4 }}
  ports:
    - {name: client, port: 4222, appProtocol: tcp}
    - {name: cluster, port: 6222, appProtocol: tcp}
    - {name: monitor, port: 8222, appProtocol: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "labelsync.metadata" $pair | nindent 2 }}
spec:
  replicas: {{ .Values.nats.replicas }}
  serviceName: {{ $name }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "labelsync.selector" $pair | nindent 6 }}
  template:
    metadata:
      labels:
        {{- toYaml (merge (include "labelsync.selector" $pair | fromYaml) .Values.podLabels) | nindent 8 }}
      annotations:
        {{- $digest := include (print .Template.BasePath "/nats-config.yaml") . | sha256sum }}
        {{- toYaml (merge (dict "checksum/config" $digest) .Values.podAnnotations) | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- include "labelsync.placement" $pair | nindent 6 }}
      containers:
        - name: nats
          image: {{ quote .Values.nats.image }}
          args: [--config, /etc/nats/nats.conf]
          env:
            - name: SERVER_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            # NATS parses these values, and would take a bare password such as 1k for a number.
            {{- range $user := append (splitList " " (include "labelsync.natsUsers" .)) "route" }}
            {{- $variable := upper $user | replace "-" "_" }}
            - name: SECRET_{{ $variable }}
              valueFrom:
                secretKeyRef: {name: {{ include "labelsync.natsSecret" $ | quote }}, key: {{ $user }}}
            - {name: PASSWORD_{{ $variable }}, value: '"$(SECRET_{{ $variable }})"'}
            {{- end }}
            {{- $routes := list }}
            {{- range until (int .Values.nats.replicas) }}
            {{- $routes = append $routes (printf "nats-route://route:$(SECRET_ROUTE)@%s:6222" (include "labelsync.natsHost" (list $ .))) }}
            {{- end }}
            - {name: ROUTES, value: {{ toJson $routes | squote }}}
          ports:
            - {name: client, containerPort: 4222}
            - {name: cluster, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          # An update goes on only once this server's streams have caught up.
          startupProbe:
            httpGet: {path: {{ include "labelsync.natsIsDown" . | empty | ternary "/healthz" "/healthz?js-server-only=true" | quote }}, port: monitor}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 450
          {{- /* After a failed write, a single server's stream takes nothing until a restart. Only the full check sees that. */}}
          livenessProbe:
            httpGet: {path: {{ eq (int .Values.nats.replicas) 1 | ternary "/healthz" "/healthz?js-enabled-only=true" | quote }}, port: monitor}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: monitor}
            timeoutSeconds: 5
          {{- include "labelsync.confinement" $pair | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
  {{- include "labelsync.dataClaim" .Values.nats.storage | nindent 2 }}
---
{{ include "labelsync.disruptionBudget" $pair }}
{{- end }}

{{- /*
Not empty in an upgrade of servers that have no quorum. A StatefulSet replaces one Pod and
waits for it, and a server that is alone never catches up. So that upgrade does not wait for that.
*/}}
{{- define "labelsync.natsIsDown" -}}
{{- $installed := lookup "apps/v1" "StatefulSet" .Release.Namespace (include "labelsync.component" (list . "nats")) }}
{{- $replicas := int .Values.nats.replicas }}
{{- if and $installed (gt $replicas 1) (le (dig "status" "readyReplicas" 0 $installed | int) (div $replicas 2)) }}true{{ end -}}
{{- end }}
