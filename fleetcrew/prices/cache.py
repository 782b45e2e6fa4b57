"""The downloaded lists, one file for each region. Jobs read these and never the network."""

import re
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from fleetcrew.errors import JobError
from fleetcrew.model import node_origin
from fleetcrew.model.node import Node
from fleetcrew.model.node_origin import Cloud
from fleetcrew.planning.prices.price_list import PriceList
from fleetcrew.settings import Settings, folders

# A region comes from a label, and goes into a file's name, an address and Azure's filter.
_REGION = re.compile(r"[a-z0-9][-a-z0-9]{0,62}")


class Region(NamedTuple):
    cloud: Cloud
    name: str

    def __str__(self) -> str:
        return f"{self.cloud} {self.name}"


def regions_of(nodes: Iterable[Node]) -> set[Region]:
    found = {(node_origin.cloud(node), node_origin.region(node).lower()) for node in nodes}
    return {Region(cloud, name) for cloud, name in found if cloud and _REGION.fullmatch(name)}


def decode(text: bytes) -> PriceList | None:
    """None for what is damaged, which the next download replaces."""
    try:
        found = msgspec.json.decode(text, type=PriceList)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    return found if _REGION.fullmatch(found.region) else None


class Cache:
    def __init__(self, settings: Settings) -> None:
        self.folder = settings.price_cache_dir or folders.cache() / "prices"

    def get(self, region: Region) -> PriceList | None:
        return _read(self._path(region))

    def lists(self) -> list[PriceList]:
        return list(filter(None, map(_read, sorted(self.folder.glob("*.json")))))

    def put(self, price_list: PriceList) -> None:
        """By a rename, so that a job never reads half a list."""
        draft = self.folder / f".{uuid.uuid4().hex}"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(msgspec.json.encode(price_list))
                draft.replace(self._path(Region(price_list.cloud, price_list.region)))
            finally:
                draft.unlink(missing_ok=True)
        except OSError as error:
            advice = "set `priceCacheDir` to a folder that can be written"
            raise JobError(f"{self.folder}: {error.strerror}; {advice}", "InvalidRequest") from None

    def _path(self, region: Region) -> Path:
        return self.folder / f"{region.cloud}-{region.name}.json"


def _read(path: Path) -> PriceList | None:
    try:
        return decode(path.read_bytes())
    except OSError:
        return None
