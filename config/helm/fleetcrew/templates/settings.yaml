{{- define "fleetcrew.files" -}}
{{- merge (dict "fleetcrew.yaml" (toYaml .Values.settings)) .Values.files | toYaml -}}
{{- end -}}

apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fleetcrew.metadata" (dict "root" . "component" "settings") | nindent 2 }}
data:
  {{- include "fleetcrew.files" . | nindent 2 }}
