"""A third party's table of Google's machine types. Google's own list needs a key."""

import csv
import io

from fleetcrew.planning.prices.price_list import ListedType
from fleetcrew.prices.download import Downloader, ListError
from fleetcrew.prices.figures import positive

_COLUMNS = ("name", "region", "hour", "hourSpot", "vCpus")
# The table has had both names, for the same figure in GiB.
_MEMORY_COLUMNS = ("memoryGB", "memoryGiB")


def read(web: Downloader, url: str, region: str) -> dict[str, ListedType]:
    try:
        text = web.shared(url).decode("utf-8-sig")
        rows = csv.DictReader(io.StringIO(text, newline=""), strict=True)
        if missing := [name for name in _COLUMNS if name not in (rows.fieldnames or ())]:
            raise ListError(f"the format of Google's list has changed: no column {missing[0]}")
        if not text.endswith("\n"):
            raise ListError("Google's list is cut short")
        types = {row["name"]: _listed(row) for row in map(_whole, rows) if row["region"] == region}
    except (UnicodeDecodeError, csv.Error) as error:
        raise ListError(f"Google's list is cut short, or is not CSV: {error}") from None
    return {name: each for name, each in types.items() if each.on_demand or each.spot}


def _whole(row: dict[str, str]) -> dict[str, str]:
    if None in row or None in row.values():
        raise csv.Error("a row and the header differ in length")
    return row


def _listed(row: dict[str, str]) -> ListedType:
    return ListedType(
        on_demand=positive(row["hour"]),
        spot=positive(row["hourSpot"]),
        cpus=positive(row["vCpus"]),
        memory_gib=positive(next(filter(None, map(row.get, _MEMORY_COLUMNS)), "")),
    )
