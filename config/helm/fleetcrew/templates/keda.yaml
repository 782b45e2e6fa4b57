{{- $external := .Values.redis.external }}
{{- $login := list }}
{{- $secrets := .Values.secrets }}
{{- range $parameter, $secret := dict "password" $secrets.redisPassword "sentinelPassword" $secrets.sentinelPassword "ca" $secrets.redisCa }}
  {{- if $secret.name }}
    {{- $login = append $login (merge (dict "parameter" $parameter) $secret) }}
  {{- end }}
{{- end }}

{{- range $name, $pool := .Values.workers.pools }}
{{- if $pool.keda }}
{{- $part := dict "root" $ "component" (printf "worker-%s" $name) }}
{{- $fullName := printf "%s-%s" (include "fleetcrew.name" $) $part.component }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "fleetcrew.metadata" $part | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ $fullName }}}
  # Never 0: a queue's length leaves out running jobs, and only a live worker recovers lost ones.
  minReplicaCount: {{ $pool.replicas | default 1 }}
  maxReplicaCount: {{ $pool.keda.maxReplicas }}
  triggers:
    {{- range include "fleetcrew.poolQueues" (list $.Values.workers.pools $pool) | splitList "," }}
    - name: {{ . }}
      type: {{ empty $external.sentinels | ternary "redis" "redis-sentinel" }}
      metadata:
        {{- if $external.sentinels }}
        addresses: {{ join "," $external.sentinels | quote }}
        sentinelMaster: {{ quote $external.host }}
        {{- else }}
        address: {{ include "fleetcrew.redisAddress" $ | quote }}
        {{- end }}
        {{- with $external.username }}
        username: {{ quote . }}
        {{- end }}
        enableTLS: {{ quote $external.tls }}
        databaseIndex: {{ int $external.database | quote }}
        listName: {{ . }}
        listLength: {{ $pool.keda.queueLength | default 20 | int | quote }}
      {{- if $login }}
      authenticationRef: {name: {{ $fullName }}}
      {{- end }}
    {{- end }}
{{- if $login }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "fleetcrew.metadata" $part | nindent 2 }}
spec:
  secretTargetRef:
    {{- toYaml $login | nindent 4 }}
{{- end }}
{{- end }}
{{- end }}
