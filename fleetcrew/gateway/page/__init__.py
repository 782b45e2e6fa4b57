"""The read-only fleet page at /."""
