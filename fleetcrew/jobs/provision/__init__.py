"""The `provision` job: the cheapest nodes to add so that pending pods can run."""
