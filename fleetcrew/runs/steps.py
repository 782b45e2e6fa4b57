"""Jobs that a command sends on its way to the one that its user asked for. The page omits them.

The command marks one by the start of its idempotency key, and the gateway by the start of its id.
"""

import uuid

PREFIX = "fleetcrew-step-"


def new_name() -> str:
    return f"{PREFIX}{uuid.uuid4()}"


def is_step(kind: str, idempotency_key: str | None) -> bool:
    """Only a kind that never writes may stay off the page."""
    return kind == "interpret" and (idempotency_key or "").startswith(PREFIX)
