# Works as it is, on a small made-up cluster. docs/reference/settings.md lists every key.
clusters:
  - name: sample
    snapshot: examples/snapshot.yaml
    labels: {env: demo}
  # Under Docker Compose, FLEETCREW_CREDENTIALS_DIR is mounted at this path in the workers.
  # - name: east
  #   kubeconfig: /etc/fleetcrew-credentials/east.yaml
  #   labels: {env: prod}

# With any token here, `fleetcrew up` makes none of its own.
# tokens:
#   - {name: me, tokenFile: me.token, scopes: [write]}
#   - {name: alerts, tokenFile: alerts.token, scopes: [trigger]}
#   - {name: dashboards, tokenFile: dashboards.token, scopes: [plan], clusters: [east]}

customizations: [interpreters/]

# For the alert of prometheus-rules.yaml. docs/start/walkthrough.md goes from Plan to DryRun to Evict.
rules:
  - name: hot
    match: {alertname: NodeMemoryHot}
    job: evict
    request:
      mode: Plan
      requireLandingPlace: true
      maxNoOfPodsToEvictPerNode: 3
      policy: {enable: true, memoryEvictThresholdPercent: 90, memoryEvictLowerPercent: 85}

schedules:
  - {name: sweep, job: status, everySeconds: 60}
