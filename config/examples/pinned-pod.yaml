apiVersion: v1
kind: Pod
metadata:
  name: database
spec:
  schedulerName: fleetcrew-numa
  containers:
    - name: db
      image: database
      resources:
        limits: {cpu: "6", memory: 8Gi}
