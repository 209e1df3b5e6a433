{{- /*
Added to a chart, this lists the values whose change alters what the chart renders.
Running helm once for each value would take most of a minute.
probe.json names the templates, and has two settings for each value.
*/}}
{{- define "probe.render" }}
{{- range .Templates }}{{ include (print $.Template.BasePath "/" .) $ }}{{ end }}
{{- end }}
{{- $probe := .Files.Get "probe.json" | fromJson }}
{{- $context := set (omit . "Values") "Templates" $probe.templates }}
{{- $plain := include "probe.render" (set $context "Values" (deepCopy .Values)) }}
{{- if ne $plain (include "probe.render" (set $context "Values" (deepCopy .Values))) }}
{{- fail "two renderings of the same values differ" }}
{{- end }}
effective:
{{- range $name, $settings := $probe.settings }}
{{- $values := deepCopy $.Values }}
{{- $path := splitList "." $name }}
{{- $parent := $values }}
{{- range initial $path }}{{ $parent = get $parent . }}{{ end }}
{{- $same := eq (toJson (get $parent (last $path))) (toJson (first $settings)) }}
{{- $_ := set $parent (last $path) (ternary (last $settings) (first $settings) $same) }}
{{- if ne $plain (include "probe.render" (set $context "Values" $values)) }}
  - {{ $name }}
{{- end }}
{{- end }}
