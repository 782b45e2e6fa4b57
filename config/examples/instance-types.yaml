# A made-up catalog for `fleetcrew provision`. Prices are per hour.
- name: general-4
  resources: {cpu: "4", memory: 16Gi}
  offerings:
    - Price: 0.2
      Requirements: &on-demand
        - {key: topology.kubernetes.io/zone, operator: In, values: [a]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
- name: general-16
  resources: {cpu: "16", memory: 64Gi}
  overhead: {cpu: 200m, memory: 2Gi}
  offerings:
    - Price: 0.7
      Requirements: *on-demand
