# docs/start/helm.md walks through these. Give at least image.repository and settings.clusters.

image:
  # Where you pushed the image that you built from the Dockerfile.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Keys of Secrets that you create in the release's namespace. An empty name means none.
secrets:
  adminToken: {name: fleetcrew, key: admin-token}
  redisPassword: {name: fleetcrew, key: redis-password}
  # As user:password. Without it, give Flower's OAuth variables in flower.env or flower.envFrom.
  flowerLogin: {name: fleetcrew, key: flower-login}
  # For an external Redis: its sentinels' password, and the authority of its certificate.
  sentinelPassword: {name: "", key: sentinel-password}
  redisCa: {name: "", key: ca.crt}

# The settings file of docs/reference/settings.md, without the admin token and the keys for Redis.
settings:
  clusters: []

# Text files beside the settings, by name: customizations, catalogs, snapshots. Nothing secret.
files: {}

# Whether a change to `settings` or `files` replaces the pods. If false, they reload the files.
rollOnChange: true

gateway:
  replicas: 2
  # A Secret that only gateways get, at /etc/fleetcrew-gateway: token files and TLS keys.
  filesSecret: ""
  service: {type: ClusterIP, port: 8080, annotations: {}}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  podLabels: {}
  podAnnotations: {}
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []

workers:
  # A Secret that only workers and watchers get, at /etc/fleetcrew-credentials: kubeconfigs.
  credentialsSecret: ""
  serviceAccount:
    # An account that exists already. Default: the chart makes one, with these annotations.
    name: ""
    annotations: {}
  resources:
    requests: {cpu: 250m, memory: 512Mi}
  podLabels: {}
  podAnnotations: {}
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  initContainers: []
  # One Deployment each. A pool may also have `concurrency`, its own `resources`, and
  # `keda: {maxReplicas: 10, queueLength: 20}`, which makes `replicas` its minimum.
  pools:
    jobs:
      # `jobs` stands for every queue but calls.
      queues: [jobs]
      replicas: 2
    # A pool of its own, so that no slow job holds up a caller that waits.
    calls:
      queues: [calls]
      replicas: 1

# It keeps the mirror, and gets the credentials, variables and volumes of `workers`.
watcher:
  # Replicas share the clusters. With 0, every job lists.
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 384Mi}

flower:
  enabled: true
  service: {type: ClusterIP, port: 5555, annotations: {}}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  podLabels: {}
  podAnnotations: {}
  env: []
  envFrom: []

redis:
  # With a host here, the bundled server is left out.
  external:
    # With sentinels, the primary's name in Sentinel.
    host: ""
    port: 6379
    database: 0
    username: ""
    tls: false
    # Each as host:port.
    sentinels: []
  bundled:
    image: {repository: valkey/valkey, tag: 9-alpine, pullPolicy: IfNotPresent}
    storage: 8Gi
    # Default: the cluster's default class.
    storageClassName: ""
    resources:
      requests: {cpu: 100m, memory: 512Mi}
    podLabels: {}
    podAnnotations: {}

# For every pod.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
