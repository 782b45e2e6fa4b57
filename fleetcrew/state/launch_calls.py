"""The internal jobs behind a launch: a channel's consumers, and a cluster's sweep."""

from fleetcrew.documents import json_text
from fleetcrew.jobs.request import Request
from fleetcrew.queue import intake
from fleetcrew.settings import Settings

KIND = "launch"
SENDER = "sweep"
QUEUE = "provision"


class LaunchCall(Request):
    channel: str | None = None
    """Without one, it is the sweep."""


def new(
    settings: Settings, cluster: str, channel: str | None = None, delay_seconds: float = 0
) -> intake.NewJob:
    return intake.NewJob(
        kind=KIND,
        request=json_text.encode({"cluster": cluster, "channel": channel}),
        cluster=cluster,
        sender=SENDER,
        delay_seconds=delay_seconds,
        answer_within_seconds=delay_seconds + settings.job_timeout_seconds,
        own_queue=QUEUE,
        passes_maxmemory=True,
    )
