# Alerts about fleetcrew itself. docs/tasks/monitoring.md says how to load them.
# Every gateway reports the same numbers from Redis, so each rule takes their max, never their sum.
groups:
  - name: fleetcrew-service
    rules:
      - alert: FleetcrewDown
        expr: absent(fleetcrew_queue_length)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No fleetcrew gateway serves metrics
          description: The gateways or Redis are down, or the scrape's token is refused.

      # Twice the default time limit of a job, so that busy workers alone do not explain it.
      - alert: FleetcrewQueueStuck
        expr: max by (queue) (fleetcrew_queue_oldest_job_age_seconds{queue!="calls"}) > 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Jobs wait over 10 minutes in the queue {{ $labels.queue }}"
          description: See that a live worker takes this queue, or add workers.

      # A caller waits 8 s unless it says otherwise.
      - alert: FleetcrewCallsStuck
        expr: max by (queue) (fleetcrew_queue_oldest_job_age_seconds{queue="calls"}) > 8
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Calls from Karmada or kube-scheduler get no worker in time
          description: See that the pool for the queue calls is alive, or enlarge it.

      - alert: FleetcrewQueueLong
        expr: max by (queue) (fleetcrew_queue_length) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 1,000 jobs wait in the queue {{ $labels.queue }}"
          description: Add workers. Beyond maxWaitingJobs the gateway refuses new jobs.

  - name: fleetcrew-jobs
    rules:
      - record: kind_outcome:fleetcrew_jobs:max
        expr: max by (kind, outcome) (fleetcrew_jobs_total)

      # Not increase(): an outcome's series starts at 1, so it would miss the first failure.
      # A count that is new, or lower since Redis lost its data, is taken whole. The last line
      # keeps a Prometheus without any past from taking old failures for new ones.
      - record: kind_outcome:fleetcrew_jobs:increase15m
        expr: |
          (
            kind_outcome:fleetcrew_jobs:max - kind_outcome:fleetcrew_jobs:max offset 15m >= 0
            or kind_outcome:fleetcrew_jobs:max
          )
          and on () kind_outcome:fleetcrew_jobs:max offset 15m

      - alert: FleetcrewJobsLost
        expr: kind_outcome:fleetcrew_jobs:increase15m{outcome="WorkerLost"} > 0
        labels: {severity: warning}
        annotations:
          summary: "A job of the kind {{ $labels.kind }} lost its worker in every try"
          description: See whether the workers run out of memory.

      - alert: FleetcrewJobsCrashed
        expr: kind_outcome:fleetcrew_jobs:increase15m{outcome="Internal"} > 0
        labels: {severity: warning}
        annotations:
          summary: "A job of the kind {{ $labels.kind }} met a bug"
          description: The worker's log has the trace.

      - alert: FleetcrewJobsTimingOut
        expr: kind_outcome:fleetcrew_jobs:increase15m{outcome="Timeout"} >= 3
        labels: {severity: warning}
        annotations:
          summary: "Jobs of the kind {{ $labels.kind }} keep running out of time"
          description: They pass jobTimeoutSeconds, or their callers stop waiting.

  - name: fleetcrew-clusters
    rules:
      - alert: FleetcrewClusterNotReady
        expr: max by (cluster) (fleetcrew_cluster_ready) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The cluster {{ $labels.cluster }} is not ready"
          description: Its Ready condition in /v1/clusters gives the reason.

      # These two leave a cluster that is not ready to the alert above.
      - alert: FleetcrewClusterDataStale
        expr: |
          max by (cluster) (fleetcrew_cluster_data_age_seconds) > 600
          unless max by (cluster) (fleetcrew_cluster_ready) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The numbers of the cluster {{ $labels.cluster }} are over 10 minutes old"
          description: No worker runs the schedule, or the cluster's status jobs fail.

      - alert: FleetcrewClusterDataMissing
        expr: |
          max by (cluster) (fleetcrew_cluster_has_data) == 0
          unless max by (cluster) (fleetcrew_cluster_ready) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "There are no numbers of the cluster {{ $labels.cluster }}"
          description: No schedule selects it, no worker runs, or its status jobs fail.

      - alert: FleetcrewMirrorStale
        expr: |
          max by (cluster) (fleetcrew_cluster_mirror_fresh) == 0
          unless max by (cluster) (fleetcrew_cluster_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Jobs list the cluster {{ $labels.cluster }}, because its mirror is stale"
          description: No watcher runs, the role may not watch, or the watcher's log names a fault.

      - alert: FleetcrewDrillFindsOutage
        expr: max by (cluster, schedule) (fleetcrew_cluster_drill_verdict) == 3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The cluster {{ $labels.cluster }} would not survive the drill {{ $labels.schedule }}"
          description: A workload would have no pod left. `fleetcrew drill` says which, and why.

      - alert: FleetcrewWritesLeftPaused
        expr: max by (cluster) (fleetcrew_cluster_writes_paused) == 1
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "Writes to the cluster {{ $labels.cluster }} have been paused for 4 hours"
          description: /v1/pause says by whom and why.
