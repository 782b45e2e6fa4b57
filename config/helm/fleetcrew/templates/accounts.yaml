# Not the namespace's default account, which someone may have given a role or a cloud identity.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fleetcrew.metadata" (dict "root" . "component" "unprivileged") | nindent 2 }}
automountServiceAccountToken: false
{{- if not .Values.workers.serviceAccount.name }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fleetcrew.metadata" (dict "root" . "component" "worker") | nindent 2 }}
  {{- with .Values.workers.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
