"""The `estimate` job: how many replicas of a pod fit in a cluster."""
