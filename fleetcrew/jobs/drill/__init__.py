"""Loses nodes, or a whole cluster, on paper."""
