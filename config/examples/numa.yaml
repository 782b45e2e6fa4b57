# Two made-up nodes with 10 free CPUs each. Only the second has six on one NUMA node.
apiVersion: topology.node.k8s.io/v1alpha2
kind: NodeResourceTopology
metadata: {name: metal-1}
attributes: [{name: topologyManagerPolicy, value: single-numa-node}]
zones:
  - {name: node-0, type: Node, resources: [{name: cpu, allocatable: "16", available: "5"}]}
  - {name: node-1, type: Node, resources: [{name: cpu, allocatable: "16", available: "5"}]}
---
apiVersion: topology.node.k8s.io/v1alpha2
kind: NodeResourceTopology
metadata: {name: metal-2}
attributes: [{name: topologyManagerPolicy, value: single-numa-node}]
zones:
  - {name: node-0, type: Node, resources: [{name: cpu, allocatable: "16", available: "2"}]}
  - {name: node-1, type: Node, resources: [{name: cpu, allocatable: "16", available: "8"}]}
