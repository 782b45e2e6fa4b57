"""The outside: which clusters there are, and how their API servers are read."""
