"""The `evict` job: which best-effort pods to evict from a node that is short of memory."""
