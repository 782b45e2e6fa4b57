"""The `status` job: health and free room of a cluster, shaped like a Karmada Cluster status."""
