"""What workers have to tell the page and the metrics. A notice lasts while a worker repeats it."""

from collections.abc import Iterable
from typing import Any, get_args

import redis

from fleetcrew.settings.reloading import Subject

_KEY = "fleetcrew:notice:"
_KEPT_SECONDS = 5
SUBJECTS: tuple[Subject, ...] = get_args(Subject)


def post_broken(client: redis.Redis, subjects: Iterable[Subject]) -> None:
    for subject in subjects:
        client.set(_KEY + subject, 1, ex=_KEPT_SECONDS)


def broken(client: redis.Redis) -> set[Subject]:
    """The kinds of file that some worker cannot reload."""
    found: Any = client.mget([_KEY + subject for subject in SUBJECTS])
    return {subject for subject, is_posted in zip(SUBJECTS, found, strict=True) if is_posted}
