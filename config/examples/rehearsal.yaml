# A pool that fleetcrew may launch from, and a pod that only its nodes can take. See docs/start/walkthrough.md.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: rehearsal
  annotations: {fleetcrew.io/launch: "true"}
spec:
  limits: {cpu: "16"}
  disruption: {consolidateAfter: 30s}
  template:
    spec:
      # Karpenter's schema requires one. fleetcrew does not read it.
      nodeClassRef: {group: fleetcrew.io, kind: NodeClass, name: unused}
      requirements: []
      # Keeps real work off nodes that have no machine.
      taints: [{key: rehearsal, effect: NoSchedule}]
---
apiVersion: v1
kind: Pod
metadata:
  name: rehearsal
spec:
  nodeSelector: {karpenter.sh/nodepool: rehearsal}
  tolerations: [{key: rehearsal, operator: Exists}]
  terminationGracePeriodSeconds: 0 # no kubelet will confirm its end
  containers:
    - name: app
      image: rehearsal
      resources:
        requests: {cpu: "1", memory: 1Gi}
