# docs/start/deployment.md says how to start this.
name: fleetcrew

x-fleetcrew: &fleetcrew
  build:
    context: .
    args:
      EXTRAS: ${EXTRAS:-}
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  depends_on:
    redis: {condition: service_healthy}

x-redis-login: &redis-login
  FLEETCREW_REDIS_URL: redis://redis:6379/0
  FLEETCREW_REDIS_PASSWORD: ${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}

x-settings: &settings
  type: bind
  source: ${FLEETCREW_SETTINGS_DIR:-./config}
  target: /etc/fleetcrew
  read_only: true

x-check: &check
  interval: 15s
  timeout: 10s
  start_period: 30s

services:
  redis:
    image: valkey/valkey:9-alpine
    user: valkey
    restart: unless-stopped
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}
    # The password comes through standard input, since anyone can read a command line,
    # and as \x escapes, so that it may hold any character.
    command:
      - sh
      - -c
      - |
        escaped=$$(printf %s "$$REDISCLI_AUTH" | od -An -v -tx1 | tr -d ' \n' | sed 's/../\\x&/g')
        exec valkey-server - --port 6379 --appendonly yes --maxmemory-policy noeviction <<END
        requirepass "$$escaped"
        END
    volumes: [redis-data:/data]
    healthcheck:
      <<: *check
      interval: 5s
      test: [CMD-SHELL, valkey-cli -p 6379 ping | grep -q PONG]

  gateway:
    <<: *fleetcrew
    command: [gateway, --host, 0.0.0.0, --port, "8080"]
    environment:
      <<: *redis-login
      FLEETCREW_CONFIG: /etc/fleetcrew/fleetcrew.yaml
      FLEETCREW_ADMIN_TOKEN: ${FLEETCREW_ADMIN_TOKEN:?set FLEETCREW_ADMIN_TOKEN in .env}
    volumes: [*settings]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz')"]

  worker: &worker
    <<: *fleetcrew
    command: [worker, --queues, jobs]
    environment:
      <<: *redis-login
      FLEETCREW_CONFIG: /etc/fleetcrew/fleetcrew.yaml
      # Exec plugins keep their caches in the home folder.
      HOME: /tmp
    volumes:
      - *settings
      # Only workers and the watcher get the clusters' credentials.
      - type: bind
        source: ${FLEETCREW_CREDENTIALS_DIR:-./config}
        target: /etc/fleetcrew-credentials
        read_only: true
    deploy: {replicas: 2}
    # Longer than jobTimeoutSeconds, so that running jobs finish.
    stop_grace_period: 320s
    healthcheck:
      <<: *check
      test: [CMD, fleetcrew, worker, --probe]

  # A pool of its own, so that no slow job holds up a caller that waits.
  calls:
    <<: *worker
    command: [worker, --queues, calls]
    deploy: {replicas: 1}

  watcher:
    <<: *worker
    command: [watcher]
    deploy: {replicas: 1}
    stop_grace_period: 10s
    healthcheck:
      <<: *check
      test: [CMD, fleetcrew, watcher, --probe]

  flower:
    <<: *fleetcrew
    command: [flower, --host, 0.0.0.0, --port, "5555"]
    environment:
      <<: *redis-login
      FLOWER_BASIC_AUTH: admin:${FLOWER_PASSWORD:?set FLOWER_PASSWORD in .env}
    ports: ["127.0.0.1:5555:5555"]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5555/healthcheck')"]

volumes:
  redis-data:
