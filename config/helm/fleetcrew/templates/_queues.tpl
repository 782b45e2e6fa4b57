{{/* Every queue but calls, with commas. KEDA needs the names, so the chart must know them. */}}
{{- define "fleetcrew.jobQueues" -}}
status,estimate,interpret,evict,hints,provision,fit,usage,check,celery
{{- end }}

{{/* The queues of a pool, with commas, and with `jobs` spelt out. */}}
{{- define "fleetcrew.poolQueues" -}}
{{- $names := list }}
{{- range .queues }}
  {{- $names = concat $names (eq . "jobs" | ternary (include "fleetcrew.jobQueues" .) . | splitList ",") }}
{{- end }}
{{- uniq $names | join "," }}
{{- end }}
