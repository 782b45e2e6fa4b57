"""Kubernetes as values: quantities, slim objects, selectors and snapshots. No I/O."""
