apiVersion: compute.example/v1
kind: WorkerPool
metadata:
  name: encoders
  namespace: media
spec:
  workers: 4
  template:
    spec:
      containers:
        - name: encoder
          image: encoder
          envFrom: [{secretRef: {name: bucket-login}}]
          resources:
            requests: {cpu: "2", memory: 4Gi}
status:
  readyWorkers: 3
