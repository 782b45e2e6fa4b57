"""Who holds the room of a cluster, and what it costs."""
