"""One module per kind of job: its Celery task, and what the task does beyond deciding."""
