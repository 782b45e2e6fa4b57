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

    from . import lifecycle, reloading

    path = settings.config_path()
    broker_url = os.environ.get("CELERY_BROKER_URL")  # where `celery --broker` puts its URL

    def load() -> settings.Settings:
        loaded = configured.load(path)
        return loaded.model_copy(update={"redis_url": loaded.redis_url or broker_url})

    try:
        app = globals()["app"] = lifecycle.build(reloading.reloader(path, load))
    except JobError as error:
        raise SystemExit(f"fleetcrew: {error}") from None
    return app
