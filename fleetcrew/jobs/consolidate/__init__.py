"""Plans cheaper nodes for the pods that run, and says what a drain does next."""
