{{/*
What one NATS user may do, as JSON: (list ROOT USER). Whoever can publish work
can change Nodes, so only the watcher can. The integration tests run with exactly these.
*/}}
{{- define "labelsync.natsPermissions" -}}
{{- $i := (first .).Values.instance }}{{ $user := last . }}
{{- $work := print $i "-work" }}{{ $audit := print $i "-audit" }}{{ $in := print $i "-in" }}{{ $grants := print $i "-grants" }}
{{- $claims := print "KV_" $i "-claims" }}{{ $states := print "KV_" $i "-claim-states" }}
{{- $events := print "KV_" $i "-claim-events" }}{{ $rules := print "KV_" $i "-eventrules" }}

{{- /* Subjects to publish and subscribe to, then streams by the use that is made of them. */}}
{{- $needs := dict "publish" list "subscribe" (list (printf "_INBOX.%s.%s.>" $i $user)) }}
{{- if eq $user "watcher" }}
  {{- $_ := set $needs "publish" (list (print $i ".work.>") (print $i ".grants.*")) }}
  {{- $_ := set $needs "subscribe" (concat $needs.subscribe (list (print $i ".outcome.*") (print $i ".health.*"))) }}
  {{- $_ := set $needs "create" (list $work $grants $in $claims $states $rules) }}
  {{- $_ := set $needs "put" (list $claims $states $rules) }}
  {{- $_ := set $needs "get" (list $grants $claims $states $rules) }}
  {{- $_ := set $needs "follow" (list $claims $states) }}
  {{- $_ := set $needs "purge" (list $work $grants) }}
  {{- $_ := set $needs "openConsumers" (list $work) }}
  {{- $_ := set $needs "listConsumers" (list $work) }}
  {{- $_ := set $needs "deleteConsumers" (list $work) }}
{{- else if eq $user "worker" }}
  {{- $_ := set $needs "publish" (list (print $i ".outcome.*") (print $i ".audit.node.>") (print $i ".health.worker")) }}
  {{- $_ := set $needs "create" (list $work $audit) }}
  {{- $_ := set $needs "listConsumers" (list $work) }}
  {{- $_ := set $needs "consume" (list $work) }}
{{- else if eq $user "gateway" }}
  {{- $_ := set $needs "publish" (list (print $i ".audit.refused.>") (print $i ".health.gateway")) }}
  {{- $_ := set $needs "create" (list $in $audit $claims $states $events) }}
  {{- $_ := set $needs "put" (list $claims $events) }}
  {{- $_ := set $needs "get" (list $claims $states $rules) }}
  {{- $_ := set $needs "getDirectly" (list $events) }}
  {{- $_ := set $needs "follow" (list $claims $states) }}
  {{- $_ := set $needs "consume" (list $in) }}
{{- else if eq $user "openstack" }}
  {{- $_ := set $needs "publish" (list (print $i ".in.openstack") (print $i ".health.openstack")) }}
{{- else if eq $user "cli" }}
  {{- $_ := set $needs "publish" (list "$JS.API.INFO" "$JS.API.STREAM.LIST" (print $i ".audit.operator") (print $i ".audit.node.>")) }}
  {{- $_ := set $needs "inspect" (list $work $in) }}
  {{- $_ := set $needs "create" (list $audit $claims $states $events) }}
  {{- $_ := set $needs "put" (list $claims $events) }}
  {{- $_ := set $needs "get" (list $claims $states) }}
  {{- $_ := set $needs "getDirectly" (list $events) }}
  {{- $_ := set $needs "follow" (list $audit $claims $states) }}
{{- else }}
  {{- $_ := set $needs "publish" (list (print $i ".in." (trimPrefix "sender-" $user))) }}
{{- end }}

{{- /* The subjects of each use, with @ for the stream. */}}
{{- $open := list "$JS.API.CONSUMER.INFO.@.*" "$JS.API.CONSUMER.CREATE.@.>" }}
{{- $fetch := append $open "$JS.API.CONSUMER.MSG.NEXT.@.*" }}
{{- $uses := dict
  "inspect" (list "$JS.API.STREAM.INFO.@" "$JS.API.CONSUMER.INFO.@.*" "$JS.API.CONSUMER.LIST.@")
  "create" (list "$JS.API.STREAM.INFO.@" "$JS.API.STREAM.CREATE.@" "$JS.API.STREAM.UPDATE.@")
  "get" (list "$JS.API.STREAM.INFO.@" "$JS.API.STREAM.MSG.GET.@")
  "getDirectly" (list "$JS.API.DIRECT.GET.@.>")
  "purge" (list "$JS.API.STREAM.PURGE.@")
  "openConsumers" $open
  "listConsumers" (list "$JS.API.CONSUMER.NAMES.@")
  "deleteConsumers" (list "$JS.API.CONSUMER.DELETE.@.*")
  "follow" (concat $fetch (list "$JS.API.STREAM.INFO.@" "$JS.API.CONSUMER.DELETE.@.*"))
  "consume" (concat $fetch (list "$JS.ACK.@.>" "$JS.ACK.*.*.@.>")) }}
{{- $publish := $needs.publish }}
{{- range $use, $subjects := $uses }}
  {{- range $stream := get $needs $use | default list }}
    {{- range $subjects }}{{ $publish = append $publish (replace "@" $stream .) }}{{ end }}
  {{- end }}
{{- end }}
{{- range $needs.put }}{{ $publish = append $publish (printf "$KV.%s.>" (trimPrefix "KV_" .)) }}{{ end -}}
{
  "subscribe": ["{{ join "\", \"" $needs.subscribe }}"],
  "publish": [
    "{{ $publish | uniq | sortAlpha | join "\",\n    \"" }}"
  ]
}
{{- end }}
