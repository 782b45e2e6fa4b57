# A made-up cluster: three nodes, three pods and a quota.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: general-1, labels: {pool: general}}
    status:
      allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
      conditions: [{type: Ready, status: "True", lastTransitionTime: 2026-01-05T09:30:00Z}]
  - apiVersion: v1
    kind: Node
    metadata: {name: general-2, labels: {pool: general}}
    status:
      allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
  - apiVersion: v1
    kind: Node
    metadata: {name: gpu-1, labels: {pool: gpu}}
    spec:
      taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
    status:
      allocatable: {cpu: "16", memory: 64Gi, nvidia.com/gpu: "2", pods: "110"}
      conditions: [{type: Ready, status: "True"}]
  - apiVersion: v1
    kind: Pod
    metadata: {name: catalog, namespace: shop}
    spec:
      nodeName: general-1
      containers:
        - {name: app, image: catalog, resources: {requests: {cpu: 2500m, memory: 6Gi}}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: ranker, namespace: shop}
    spec:
      nodeName: gpu-1
      containers:
        - {name: app, image: ranker, resources: {limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: report, namespace: batch}
    spec:
      containers:
        - {name: app, image: report, resources: {requests: {cpu: "12", memory: 8Gi}}}
  - apiVersion: v1
    kind: ResourceQuota
    metadata: {name: compute, namespace: shop}
    status:
      hard: {requests.cpu: "16"}
      used: {requests.cpu: 6500m}
