{{/*
What the pods share. Each template takes a part:
  root       the chart's context
  component  its name, such as gateway
  values     its section of the values
  settings   whether it reads the settings file
  secret     optionally a Secret of files, as `name` and `path`
*/}}

{{- define "fleetcrew.podMetadata" -}}
{{- $annotations := deepCopy (.values.podAnnotations | default dict) -}}
{{- if and .settings (ne (toString .root.Values.rollOnChange) "false") -}}
{{- $_ := set $annotations "checksum/settings" (include "fleetcrew.files" .root | sha256sum) -}}
{{- end -}}
labels:
  {{- merge (include "fleetcrew.selector" . | fromYaml) (.values.podLabels | default dict) | toYaml | nindent 2 }}
{{- with $annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{- define "fleetcrew.podSpec" -}}
{{- $readsClusters := or (hasPrefix "worker-" .component) (eq .component "watcher") -}}
{{- if $readsClusters -}}
serviceAccountName: {{ include "fleetcrew.workerAccount" .root | quote }}
{{- else -}}
serviceAccountName: {{ include "fleetcrew.name" .root }}-unprivileged
{{- end }}
automountServiceAccountToken: {{ $readsClusters }}
{{- /* A Service called flower would set FLOWER_PORT, which Flower takes for its own option. */}}
enableServiceLinks: false
securityContext:
  {{- toYaml .root.Values.podSecurityContext | nindent 2 }}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "fleetcrew.selector" . | nindent 8 }}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $.root.Values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "fleetcrew.containerSecurity" -}}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
{{- end -}}

{{/* Takes a variable's name and an entry of `secrets`. */}}
{{- define "fleetcrew.secretVariable" -}}
{{- $secret := last . -}}
{{- if $secret.name -}}
- name: {{ first . }}
  valueFrom:
    secretKeyRef: {{ toJson $secret }}
{{- end -}}
{{- end -}}

{{/* A container of fleetcrew's image. It ends in `env`, so that a part can add variables. */}}
{{- define "fleetcrew.container" -}}
{{- $image := .root.Values.image -}}
{{- $repository := required "image.repository: build the Dockerfile, push the image, and name its repository here" $image.repository -}}
image: {{ printf "%s:%s" $repository ($image.tag | default .root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{ include "fleetcrew.containerSecurity" . }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- if .settings }}
  - {name: settings, mountPath: /etc/fleetcrew, readOnly: true}
  {{- end }}
  {{- if (.secret).name }}
  - {name: secret-files, mountPath: {{ .secret.path }}, readOnly: true}
  {{- end }}
  {{- if .root.Values.secrets.redisCa.name }}
  - {name: redis-ca, mountPath: /etc/fleetcrew-redis, readOnly: true}
  {{- end }}
  {{- with .values.volumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with .values.envFrom }}
envFrom:
  {{- toYaml . | nindent 2 }}
{{- end }}
env:
  {{- /* Exec plugins keep their caches in the home folder. */}}
  - {name: HOME, value: /tmp}
  {{- if .settings }}
  - {name: FLEETCREW_CONFIG, value: /etc/fleetcrew/fleetcrew.yaml}
  {{- end }}
  {{- include "fleetcrew.redisVariables" .root | nindent 2 }}
  {{- with .values.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}

{{/* Takes the command that has a --probe. */}}
{{- define "fleetcrew.probes" -}}
startupProbe:
  exec: {command: [fleetcrew, {{ . }}, --probe]}
  periodSeconds: 5
  timeoutSeconds: 10
  failureThreshold: 60
# Five minutes: the probe also fails while Redis is down, which a restart does not cure.
livenessProbe:
  exec: {command: [fleetcrew, {{ . }}, --probe]}
  periodSeconds: 30
  timeoutSeconds: 10
  failureThreshold: 10
{{- end -}}

{{- define "fleetcrew.volumes" -}}
volumes:
  - {name: tmp, emptyDir: {}}
  {{- if .settings }}
  - name: settings
    configMap: {name: {{ include "fleetcrew.name" .root }}-settings}
  {{- end }}
  {{- with (.secret).name }}
  - name: secret-files
    secret: {secretName: {{ quote . }}}
  {{- end }}
  {{- $authority := .root.Values.secrets.redisCa }}
  {{- if $authority.name }}
  - name: redis-ca
    secret:
      secretName: {{ quote $authority.name }}
      items: [{key: {{ quote $authority.key }}, path: ca.pem}]
  {{- end }}
  {{- with .values.volumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}

{{/* A part's Service. It ends in `ports`, so that a part can add ports. */}}
{{- define "fleetcrew.service" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "fleetcrew.metadata" . | nindent 2 }}
  {{- with .values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .values.service.type }}
  selector:
    {{- include "fleetcrew.selector" . | nindent 4 }}
  ports:
    - {name: web, port: {{ .values.service.port }}, targetPort: web}
{{- end -}}
