"""Whether a pod is admitted, where it may run, and whether it may leave. No I/O."""
