{{/* Every queue but calls, with commas. KEDA needs the names, so the chart must know them. */}}
{{- define "fleetcrew.jobQueues" -}}
status,estimate,interpret,evict,hints,provision,fit,usage,check,drill,consolidate,celery
{{- end }}

{{/* The queues that a pool names, with commas, and with `jobs` spelt out. */}}
{{- define "fleetcrew.namedQueues" -}}
{{- $names := list }}
{{- range .queues }}
  {{- $names = concat $names (eq . "jobs" | ternary (include "fleetcrew.jobQueues" .) . | splitList ",") }}
{{- end }}
{{- uniq $names | join "," }}
{{- end }}

{{/*
Takes all pools and one of them. A pool with `fit` also gets each later kind that no pool names,
so that values which were written before that kind still install.
*/}}
{{- define "fleetcrew.poolQueues" -}}
{{- $own := include "fleetcrew.namedQueues" (last .) | splitList "," }}
{{- if has "fit" $own }}
  {{- $unnamed := include "fleetcrew.jobQueues" . | splitList ",fit," | last | splitList "," }}
  {{- $unnamed = without $unnamed "celery" }}
  {{- range first . }}
    {{- range include "fleetcrew.namedQueues" . | splitList "," }}
      {{- $unnamed = without $unnamed . }}
    {{- end }}
  {{- end }}
  {{- $own = concat $own $unnamed }}
{{- end }}
{{- join "," $own }}
{{- end }}
