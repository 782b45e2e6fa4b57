"""What of a workload runs on a cluster now, and what the rest would cost."""
