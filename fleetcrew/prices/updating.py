"""A region's list from its address into the cache. Whatever goes wrong, the last list stays."""

import time

from msgspec.structs import replace

from fleetcrew.planning.prices.price_list import ListedType, PriceList
from fleetcrew.prices import aws, azure, gcp, plausibility
from fleetcrew.prices.cache import Cache, Region
from fleetcrew.prices.download import Downloader, ListError
from fleetcrew.settings import Settings

# Were an older list the measure of a new one, a true change could be refused for ever.
_COMPARED_SECONDS = 14 * 86400


class Updater:
    def __init__(self, settings: Settings) -> None:
        self._cache, self._urls = Cache(settings), settings.price_lists
        self._web = Downloader(settings.request_timeout_seconds)

    def update(self, region: Region) -> str | None:
        """Gives the cause of a failure. Raises JobError if the cache cannot be written."""
        last = self._cache.get(region)
        recent = last.types if last and time.time() - last.fetched_at < _COMPARED_SECONDS else {}
        try:
            types, failure = self._read(region, needs_spot=any(t.spot for t in recent.values()))
            plausibility.check(types, recent)
        except ListError as error:
            # Read again: another process may have stored a list meanwhile.
            if last := self._cache.get(region):
                self._cache.put(replace(last, failed_at=time.time(), failure=str(error)))
            return str(error)
        self._cache.put(PriceList(*region, time.time(), types, failure=failure))
        return failure or None

    def _read(self, region: Region, *, needs_spot: bool) -> tuple[dict[str, ListedType], str]:
        """Also says what is missing. AWS's spot list is on a host that a firewall may not allow."""
        if region.cloud == "azure":
            return azure.read(self._web, self._urls.azure_url, region.name), ""
        if region.cloud == "gcp":
            return gcp.read(self._web, self._urls.gcp_url, region.name), ""
        types = aws.on_demand(self._web, self._urls.aws_url, region.name)
        try:
            return aws.with_spot(types, self._web, self._urls.aws_spot_url, region.name), ""
        except ListError as error:
            if needs_spot:
                raise
            return types, f"no spot prices: {error}"
