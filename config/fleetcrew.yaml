# Works as it is, on a small made-up cluster. docs/settings.md lists every key.
clusters:
  - name: sample
    snapshot: examples/snapshot.yaml
    labels: {env: demo}
  # Under Docker Compose, FLEETCREW_CREDENTIALS_DIR is mounted at this path in the workers.
  # - name: east
  #   kubeconfig: /etc/fleetcrew-credentials/east.yaml
  #   labels: {env: prod}

# tokens:
#   - {name: dashboards, tokenFile: dashboards.token, scopes: [plan], clusters: [east]}

customizations: [interpreters/]

schedules:
  - {name: sweep, job: status, everySeconds: 60}
