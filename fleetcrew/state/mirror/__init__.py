"""The mirror: each cluster's nodes and pods in Redis, as a watcher follows them.

`tables` stores a copy, `leases` says which watcher may, and `source` and `topologies` read it.
Any of its keys may be lost at any time, and jobs then list.
"""
