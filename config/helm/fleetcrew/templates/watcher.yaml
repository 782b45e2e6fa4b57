{{- $workers := .Values.workers }}
{{- $secret := dict "name" $workers.credentialsSecret "path" "/etc/fleetcrew-credentials" }}
{{- $part := dict "root" . "component" "watcher" "values" $workers "settings" true "secret" $secret }}
{{- if (.Values.watcher).replicas }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fleetcrew.metadata" $part | nindent 2 }}
spec:
  replicas: {{ .Values.watcher.replicas }}
  selector:
    matchLabels:
      {{- include "fleetcrew.selector" $part | nindent 6 }}
  template:
    metadata:
      {{- include "fleetcrew.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "fleetcrew.podSpec" $part | nindent 6 }}
      {{- with $workers.initContainers }}
      initContainers:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: watcher
          args: [watcher]
          {{- include "fleetcrew.container" $part | nindent 10 }}
          {{- include "fleetcrew.probes" "watcher" | nindent 10 }}
          resources:
            {{- .Values.watcher.resources | default dict | toYaml | nindent 12 }}
      {{- include "fleetcrew.volumes" $part | nindent 6 }}
{{- end }}
