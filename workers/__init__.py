"""The worker's entry point: `celery -A fleetcrew.workers worker`, or `fleetcrew worker`."""

import os
from typing import Any


def __getattr__(name: str) -> Any:
    """Make `app` when Celery asks for it, so that an import alone needs no settings."""
    if name != "app":
        raise AttributeError(name)
    from fleetcrew import settings
    from fleetcrew.errors import JobError
    from fleetcrew.runs import configured

    from . import lifecycle

    try:
        loaded = configured.load(settings.config_path())
        if not loaded.redis_url:  # where `celery --broker` puts its URL
            loaded = loaded.model_copy(update={"redis_url": os.environ.get("CELERY_BROKER_URL")})
        app = globals()["app"] = lifecycle.build(loaded)
    except JobError as error:
        raise SystemExit(f"fleetcrew: {error}") from None
    return app
