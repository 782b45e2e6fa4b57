"""What claims and volumes ask of a node."""
