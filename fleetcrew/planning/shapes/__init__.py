"""What the name of an instance type tells of it, by the naming rules of each cloud."""
