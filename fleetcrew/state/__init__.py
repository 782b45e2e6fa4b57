"""What jobs remember in Redis from one run to the next."""
