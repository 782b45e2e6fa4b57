{{- $secret := dict "name" .Values.gateway.filesSecret "path" "/etc/fleetcrew-gateway" }}
{{- $part := dict "root" . "component" "gateway" "values" .Values.gateway "settings" true "secret" $secret }}
{{- $scheme := empty .Values.settings.tlsCertFile | ternary "HTTP" "HTTPS" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fleetcrew.metadata" $part | nindent 2 }}
spec:
  replicas: {{ .Values.gateway.replicas }}
  selector:
    matchLabels:
      {{- include "fleetcrew.selector" $part | nindent 6 }}
  template:
    metadata:
      {{- include "fleetcrew.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "fleetcrew.podSpec" $part | nindent 6 }}
      containers:
        - name: gateway
          args: [gateway, --host, 0.0.0.0, --port, "8080"]
          {{- include "fleetcrew.container" $part | nindent 10 }}
            {{- include "fleetcrew.secretVariable" (list "FLEETCREW_ADMIN_TOKEN" .Values.secrets.adminToken) | nindent 12 }}
          ports:
            - {name: web, containerPort: 8080}
            {{- with .Values.settings.extender }}
            - {name: extender, containerPort: {{ .port }}}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            # A pause must still get through while Redis is full.
            httpGet: {path: "/readyz?exclude=maxmemory", port: web, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Requests still arrive until every node has heard that this pod is going.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            {{- toYaml .Values.gateway.resources | nindent 12 }}
      {{- include "fleetcrew.volumes" $part | nindent 6 }}
---
{{ include "fleetcrew.service" $part }}
    {{- with .Values.settings.extender }}
    - {name: extender, port: {{ .port }}, targetPort: extender}
    {{- end }}
