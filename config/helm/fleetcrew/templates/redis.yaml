{{- if not .Values.redis.external.host }}
{{- $redis := .Values.redis.bundled }}
{{- $part := dict "root" . "component" "redis" "values" $redis -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "fleetcrew.metadata" $part | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ include "fleetcrew.name" . }}-redis
  selector:
    matchLabels:
      {{- include "fleetcrew.selector" $part | nindent 6 }}
  template:
    metadata:
      {{- include "fleetcrew.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "fleetcrew.podSpec" $part | nindent 6 }}
      containers:
        - name: redis
          image: {{ printf "%s:%s" $redis.image.repository $redis.image.tag | quote }}
          imagePullPolicy: {{ $redis.image.pullPolicy }}
          {{- include "fleetcrew.containerSecurity" . | nindent 10 }}
          # The password comes through standard input, since anyone can read a command line,
          # and as \x escapes, so that it may hold any character.
          command:
            - sh
            - -c
            - |
              : "${REDISCLI_AUTH:?the Secret of secrets.redisPassword holds an empty password}"
              escaped=$(printf %s "$REDISCLI_AUTH" | od -An -v -tx1 | tr -d ' \n' | sed 's/../\\x&/g')
              exec valkey-server - --port 6379 --dir /data --appendonly yes --maxmemory-policy noeviction <<END
              requirepass "$escaped"
              END
          env:
            {{- include "fleetcrew.secretVariable" (list "REDISCLI_AUTH" .Values.secrets.redisPassword) | nindent 12 }}
          ports:
            - {name: redis, containerPort: 6379}
          # Not a PING, which fails for as long as a large file takes to load.
          livenessProbe:
            tcpSocket: {port: redis}
            failureThreshold: 6
          readinessProbe:
            exec: {command: [sh, -c, valkey-cli -p 6379 ping | grep -q PONG]}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml $redis.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $redis.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $redis.storage }}}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "fleetcrew.metadata" $part | nindent 2 }}
spec:
  selector:
    {{- include "fleetcrew.selector" $part | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
{{- end }}
