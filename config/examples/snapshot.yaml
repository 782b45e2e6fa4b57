# A made-up cluster: three nodes in two zones, three pods and a quota.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: general-1
      labels: {pool: general, kops.k8s.io/instancegroup: general, topology.kubernetes.io/zone: a}
    status:
      allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
      conditions: [{type: Ready, status: "True", lastTransitionTime: 2026-01-05T09:30:00Z}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: general-2
      labels: {pool: general, kops.k8s.io/instancegroup: general, topology.kubernetes.io/zone: b}
    status:
      allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: gpu-1
      labels: {pool: gpu, kops.k8s.io/instancegroup: gpu, topology.kubernetes.io/zone: a}
    spec:
      taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
    status:
      allocatable: {cpu: "16", memory: 64Gi, nvidia.com/gpu: "2", pods: "110"}
      conditions: [{type: Ready, status: "True"}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: catalog
      namespace: shop
      labels: {pod-template-hash: 7d9f}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: catalog-7d9f, controller: true}]
    spec:
      nodeName: general-1
      containers:
        - {name: app, image: catalog, resources: {requests: {cpu: 2500m, memory: 6Gi}}}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: ranker
      namespace: shop
      labels: {pod-template-hash: 5c6b}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: ranker-5c6b, controller: true}]
    spec:
      nodeName: gpu-1
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
        - {name: app, image: ranker, resources: {limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}}}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: report
      namespace: batch
      ownerReferences: [{apiVersion: batch/v1, kind: Job, name: report, controller: true}]
    spec:
      containers:
        - {name: app, image: report, resources: {requests: {cpu: "12", memory: 8Gi}}}
  - apiVersion: v1
    kind: ResourceQuota
    metadata: {name: compute, namespace: shop}
    status:
      hard: {requests.cpu: "16"}
      used: {requests.cpu: 6500m}
