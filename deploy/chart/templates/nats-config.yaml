{{- if include "labelsync.ownNATS" . }}
{{- $users := splitList " " (include "labelsync.natsUsers" .) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "labelsync.metadata" (list . "nats") | nindent 2 }}
data:
  nats.conf: |
    server_name: $SERVER_NAME
    port: 4222
    http_port: 8222
    jetstream {
      store_dir: /data
      max_memory_store: {{ .Values.nats.maxMemoryStore }}
      {{- if eq (int .Values.nats.replicas) 1 }}
      # With no second replica, an acknowledged event must already be on disk.
      sync_interval: always
      {{- end }}
    }
    {{- if gt (int .Values.nats.replicas) 1 }}
    cluster {
      name: {{ include "labelsync.name" . }}
      port: 6222
      authorization { user: route, password: $PASSWORD_ROUTE }
      routes: $ROUTES
      # KEDA's scaler misreads advertised IPv6 addresses, and clients know every server by name.
      no_advertise: true
      # A server turns down new routes until its dead ones have timed out, which by default takes 60 to 90 s.
      ping_interval: "3s"
      ping_max: 3
    }
    {{- end }}
    authorization {
      users: [
        {{- range $users }}
        { user: {{ . }}, password: $PASSWORD_{{ upper . | replace "-" "_" }}, permissions: { include "{{ . }}.json" } }
        {{- end }}
      ]
    }
  {{- range $users }}
  {{ . }}.json: |
    {{- include "labelsync.natsPermissions" (list $ .) | nindent 4 }}
  {{- end }}
{{- end }}
