"""Jobs in Redis: their records, their leased delivery, and the Celery app on top."""
