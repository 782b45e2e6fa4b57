"""Per kind of job: its request, its result and the decision between them. No I/O."""
