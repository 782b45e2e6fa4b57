# A pool that allows every on-demand offering of the catalog. fleetcrew only plans with it.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: general
spec:
  template:
    spec:
      # Karpenter's schema requires one. fleetcrew does not read it.
      nodeClassRef: {group: fleetcrew.io, kind: NodeClass, name: unused}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
