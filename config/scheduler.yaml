# A second kube-scheduler, which pods choose with `schedulerName: fleetcrew-numa`. See docs/tasks/hints.md.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: /etc/fleetcrew-scheduler/kubeconfig
leaderElection:
  leaderElect: true
  resourceNamespace: kube-system
  resourceName: fleetcrew-numa
profiles:
  - schedulerName: fleetcrew-numa
extenders:
  # The last step is the cluster's name, and must be the client certificate's common name too.
  - urlPrefix: https://fleetcrew.example:8443/v1/extender/east
    filterVerb: filter
    prioritizeVerb: prioritize
    bindVerb: bind
    weight: 1
    # Only node names travel.
    nodeCacheCapable: true
    # Longer than a bind waits for its node's lock.
    httpTimeout: 10s
    # If true, the scheduler would bind a refused pod itself, without a reservation.
    ignorable: false
    enableHTTPS: true
    tlsConfig:
      caFile: /etc/fleetcrew-scheduler/ca.pem
      certFile: /etc/fleetcrew-scheduler/client.pem
      keyFile: /etc/fleetcrew-scheduler/client-key.pem
