{{/* With the namespace, since KEDA connects from its own. */}}
{{- define "fleetcrew.redisAddress" -}}
{{- $external := .Values.redis.external -}}
{{- if $external.host -}}
{{ $external.host }}:{{ $external.port }}
{{- else -}}
{{ include "fleetcrew.name" . }}-redis.{{ .Release.Namespace }}.svc:6379
{{- end -}}
{{- end -}}

{{- define "fleetcrew.redisVariables" -}}
{{- $external := .Values.redis.external -}}
{{- $scheme := ternary "rediss" "redis" $external.tls -}}
{{- $user := empty $external.username | ternary "" (printf "%s@" (urlquery $external.username)) -}}
{{- $options := empty .Values.secrets.redisCa.name | ternary "" "?ssl_ca_certs=/etc/fleetcrew-redis/ca.pem" -}}
- name: FLEETCREW_REDIS_URL
  value: {{ printf "%s://%s%s/%d%s" $scheme $user (include "fleetcrew.redisAddress" .) (int $external.database) $options | quote }}
{{ include "fleetcrew.secretVariable" (list "FLEETCREW_REDIS_PASSWORD" .Values.secrets.redisPassword) }}
{{- with $external.sentinels }}
- name: FLEETCREW_REDIS_SENTINELS
  value: {{ toJson . | quote }}
{{ include "fleetcrew.secretVariable" (list "FLEETCREW_REDIS_SENTINEL_PASSWORD" $.Values.secrets.sentinelPassword) }}
{{- end }}
{{- end -}}
