"""The `hints` job: which nodes would admit a pod, and on which of their NUMA nodes."""
