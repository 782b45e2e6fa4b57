"""JSON and YAML, from bytes to JSON values and back, within limits."""
