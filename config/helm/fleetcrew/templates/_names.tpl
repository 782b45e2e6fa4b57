{{/* At most 32 characters, so that a pool's name and KEDA's prefix still fit in 63. */}}
{{- define "fleetcrew.name" -}}
{{- $name := .Release.Name | replace "." "-" -}}
{{- if not (hasPrefix "fleetcrew" $name) -}}
{{- $name = printf "fleetcrew-%s" $name -}}
{{- end -}}
{{- if gt (len $name) 32 -}}
{{- $name = printf "%s-%s" (trunc 25 $name) (sha256sum $name | trunc 6) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- define "fleetcrew.workerAccount" -}}
{{- .Values.workers.serviceAccount.name | default (printf "%s-worker" (include "fleetcrew.name" .)) -}}
{{- end -}}

{{/* The templates below take `root`, the chart's context, and `component`, such as gateway. */}}

{{- define "fleetcrew.selector" -}}
app.kubernetes.io/name: fleetcrew
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- end -}}

{{- define "fleetcrew.metadata" -}}
name: {{ include "fleetcrew.name" .root }}-{{ .component }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "fleetcrew.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end -}}
