"""What the API server makes of new pods and claims, and which it refuses."""
