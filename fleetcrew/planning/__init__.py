"""Pools, candidates and packing: which nodes to add. No I/O."""
