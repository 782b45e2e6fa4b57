"""Affinity, anti-affinity and spread between pods, kept as counts for each domain."""
