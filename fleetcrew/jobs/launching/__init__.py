"""A launched machine from its plan to its removal: its record, and what it needs next."""
