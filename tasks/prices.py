"""Downloads the price lists that are missing or a day old. The clock sends it every hour."""

import random
import time
from typing import ClassVar

import structlog

from fleetcrew.errors import JobError
from fleetcrew.jobs.request import Request
from fleetcrew.jobs.result import Record
from fleetcrew.prices.cache import Cache, Region
from fleetcrew.prices.updating import Updater
from fleetcrew.runs import price_regions
from fleetcrew.state import price_lists

from . import base, internal

# Under a day, or the hour of the download would move on by one each day.
_DUE_SECONDS = 23.5 * 3600

log = structlog.get_logger(__name__)


class PricesCall(Request):
    needs_cluster: ClassVar[bool] = False


def work(_request: PricesCall, job: base.RunningJob) -> Record:
    if not job.context.settings.downloads_prices_daily:
        return Record()
    names = [cluster.name for cluster in job.context.whole_fleet()]
    regions, unread = price_regions.of_clusters(names, job.context)
    for name, cause in unread.items():
        log.warning("prices.cluster_unread", cluster=name, cause=cause)
    try:
        _update(regions, job)
    except JobError as error:
        log.error("prices.not_cached", cause=error.message)
        raise
    return Record()


def _update(regions: set[Region], job: base.RunningJob) -> None:
    cache, updater = Cache(job.context.settings), Updater(job.context.settings)
    price_lists.exchange(job.redis, cache)
    due = [region for region in regions if _is_due(region, cache)]
    # In a fixed order, a silent address could use up the time of the same lists each hour.
    random.shuffle(due)
    for region in due:
        if cause := updater.update(region):
            log.warning("prices.failed", region=str(region), cause=cause)
        else:
            log.info("prices.updated", region=str(region))
        price_lists.exchange(job.redis, cache)


def _is_due(region: Region, cache: Cache) -> bool:
    last = cache.get(region)
    return not last or bool(last.failure) or time.time() - last.fetched_at >= _DUE_SECONDS


internal.register(price_lists.KIND, PricesCall, work)
