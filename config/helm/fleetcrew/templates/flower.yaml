{{- if .Values.flower.enabled }}
{{- $part := dict "root" . "component" "flower" "values" .Values.flower -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fleetcrew.metadata" $part | nindent 2 }}
spec:
  # Each Flower has a history of its own, in memory.
  replicas: 1
  selector:
    matchLabels:
      {{- include "fleetcrew.selector" $part | nindent 6 }}
  template:
    metadata:
      {{- include "fleetcrew.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "fleetcrew.podSpec" $part | nindent 6 }}
      containers:
        - name: flower
          args: [flower, --host, 0.0.0.0, --port, "5555"]
          {{- include "fleetcrew.container" $part | nindent 10 }}
            {{- include "fleetcrew.secretVariable" (list "FLOWER_BASIC_AUTH" .Values.secrets.flowerLogin) | nindent 12 }}
          ports:
            - {name: web, containerPort: 5555}
          startupProbe:
            httpGet: {path: /healthcheck, port: web}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthcheck, port: web}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml .Values.flower.resources | nindent 12 }}
      {{- include "fleetcrew.volumes" $part | nindent 6 }}
---
{{ include "fleetcrew.service" $part }}
{{- end }}
