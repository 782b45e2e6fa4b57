{{/* Mistakes that values.schema.json cannot see, or cannot explain. */}}

{{- $queues := append (include "fleetcrew.jobQueues" . | splitList ",") "calls" }}
{{- $taken := list }}
{{- range $name, $pool := .Values.workers.pools }}
  {{- range include "fleetcrew.poolQueues" (list $.Values.workers.pools $pool) | splitList "," }}
    {{- if not (has . $queues) }}
      {{- fail (printf "workers.pools.%s: unknown queue %q; use one of: %s" $name . (join ", " $queues)) }}
    {{- end }}
    {{- $taken = append $taken . }}
  {{- end }}
  {{- if and $pool.keda (lt (int $pool.keda.maxReplicas) (int ($pool.replicas | default 1))) }}
    {{- fail (printf "workers.pools.%s: keda.maxReplicas is below replicas, which is the minimum" $name) }}
  {{- end }}
{{- end }}
{{- range $queues }}
  {{- if not (has . $taken) }}
    {{- fail (printf "workers.pools: no pool takes the queue %s, so its jobs would wait for ever" .) }}
  {{- end }}
{{- end }}

{{- range $key, $_ := .Values.settings }}
  {{- if or (eq $key "adminToken") (hasPrefix "redis" $key) }}
    {{- fail (printf "settings.%s: the settings go into a ConfigMap; use `secrets` and `redis` instead" $key) }}
  {{- end }}
{{- end }}
{{- if hasKey .Values.files "fleetcrew.yaml" }}
  {{- fail "files: fleetcrew.yaml is made from `settings`; give this file another name" }}
{{- end }}

{{- $secrets := .Values.secrets }}
{{- $external := .Values.redis.external }}
{{- if not $external.host }}
  {{- if or $external.tls $external.sentinels $external.username $external.database (ne (int $external.port) 6379) }}
    {{- fail "redis.external: give `host` too, or the bundled Redis would be used" }}
  {{- end }}
  {{- if not $secrets.redisPassword.name }}
    {{- fail "secrets.redisPassword: the bundled Redis needs a password; name its Secret" }}
  {{- end }}
{{- end }}
{{- if and $secrets.redisCa.name (not $external.tls) }}
  {{- fail "secrets.redisCa: set redis.external.tls too" }}
{{- end }}

{{- with .Values.flower }}
  {{- if and .enabled (not (or $secrets.flowerLogin.name .env .envFrom)) }}
    {{- fail "secrets.flowerLogin: Flower needs a login; name its Secret, or give OAuth variables in flower.env" }}
  {{- end }}
{{- end }}

{{- with .Values.workers.serviceAccount }}
  {{- if and .name .annotations }}
    {{- fail "workers.serviceAccount: the chart cannot annotate an account that exists; give `name` or `annotations`" }}
  {{- end }}
{{- end }}
