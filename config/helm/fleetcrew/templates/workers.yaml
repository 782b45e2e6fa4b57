{{- $workers := .Values.workers }}
{{- $secret := dict "name" $workers.credentialsSecret "path" "/etc/fleetcrew-credentials" }}
{{- $jobSeconds := .Values.settings.jobTimeoutSeconds | default 300 | ceil | int }}
{{- range $name, $pool := $workers.pools }}
{{- $part := dict "root" $ "component" (printf "worker-%s" $name) "values" $workers "settings" true "secret" $secret }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fleetcrew.metadata" $part | nindent 2 }}
spec:
  {{- if not $pool.keda }}
  replicas: {{ $pool.replicas | default 1 }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "fleetcrew.selector" $part | nindent 6 }}
  template:
    metadata:
      {{- include "fleetcrew.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "fleetcrew.podSpec" $part | nindent 6 }}
      # Longer than a job may take, so that running jobs finish.
      terminationGracePeriodSeconds: {{ add $jobSeconds 20 }}
      # The pod's first process then reaps what a killed job's exec plugin leaves behind.
      shareProcessNamespace: true
      {{- with $workers.initContainers }}
      initContainers:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: worker
          args:
            - worker
            - --queues={{ include "fleetcrew.poolQueues" (list $.Values.workers.pools $pool) }}
            {{- with $pool.concurrency }}
            - --concurrency={{ . }}
            {{- end }}
          {{- include "fleetcrew.container" $part | nindent 10 }}
          {{- include "fleetcrew.probes" "worker" | nindent 10 }}
          resources:
            {{- $pool.resources | default $workers.resources | toYaml | nindent 12 }}
      {{- include "fleetcrew.volumes" $part | nindent 6 }}
{{- end }}
