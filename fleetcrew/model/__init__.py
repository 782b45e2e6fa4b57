"""A cluster as values: its nodes, pods and policies, and the pods of a manifest. No I/O."""
