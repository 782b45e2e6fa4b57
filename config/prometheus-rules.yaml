# kube-prometheus's own memory alerts wait 10 to 15 minutes, which is late for eviction.
groups:
  - name: fleetcrew-eviction
    rules:
      - alert: NodeMemoryHot
        expr: 100 * (1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes) >= 90
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has used at least 90% of its memory for a minute"
