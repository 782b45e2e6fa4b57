"""The HTTP door: it checks, deduplicates and queues, and holds no cluster credentials."""
