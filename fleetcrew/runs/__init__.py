"""Per kind of job: read a cluster or a snapshot, and decide. No Celery and no Redis."""
