"""What a heading says that its column holds."""

import difflib
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from fleetcrew.errors import invalid, quoted
from fleetcrew.kube import labels, resources
from fleetcrew.planning.catalog_csv import cells


class Column(NamedTuple):
    role: Literal["field", "resource", "label"]
    key: str
    unit: str = ""
    """A size's unit or a price's currency, where the heading gives one."""


_HEADINGS = {
    Column("field", "name"): "name instancetype instance machinetype type apiname vmsize "
    f"armskuname {labels.INSTANCE_TYPE}",
    Column("field", "architecture"): f"architecture arch cpuarchitecture {labels.ARCH}",
    Column("field", "zone"): f"zone availabilityzone az {labels.ZONE} {labels.OLD_ZONE}",
    Column("field", "capacityType"): "capacitytype termtype purchaseoption lifecycle "
    f"{labels.CAPACITY_TYPE}",
    Column("field", "price"): "price priceperunit unitprice retailprice cost",
    Column("field", "currency"): "currency currencycode",
    Column("field", "unit"): "unit unitofmeasure",
    Column("field", "os"): f"os operatingsystem operatingsystems {labels.OS}",
    Column("field", "available"): "available",
    Column("resource", "cpu"): "cpu cpus vcpu vcpus cores",
    Column("resource", "memory"): "memory mem ram instancememory",
    Column("resource", "pods"): "pods maxpods",
    Column("resource", "ephemeral-storage"): "ephemeralstorage",
    Column("label", labels.REGION): f"region regioncode {labels.REGION}",
}
_KNOWN = {cells.squeezed(h): column for column, names in _HEADINGS.items() for h in names.split()}
_HOURLY = re.compile(r"(per|/)[\s_-]*(hour|hr|h)(?![a-z])|hourly")
_KEY = re.compile(
    r"([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII
)
_DEVICE = re.compile(
    r"nvidia\.com/(mig-.*|gpu\.shared)|(aws\.amazon|vpc\.amazonaws)\.com/.*|google\.com/tpu"
    r"|habana\.ai/gaudi|hugepages-.*|attachable-volumes-.*"
)
_LABEL = re.compile(
    r"(.*\.)?(karpenter\.[^/]*|kubernetes\.io|k8s\.(io|aws)|eks\.amazonaws\.com|gke\.io"
    r"|cloud\.google\.com|azure\.com)/.*|nvidia\.com/gpu\..*"
)
_MONEY = re.compile(r"price|cost|month|year|annual|daily|hour|spot|demand|discount|usd|eur")
_SIZE = re.compile(r"gpu|tpu|accelerator|cpu|core|mem|disk|storage|pods|overhead|reserved")
_TELLING = ("architecture", "capacityType", "os")
_PERIODS = {"day", "daily", "month", "monthly", "year", "yearly"}
_WAY_OUT = "or put ignore: before the heading to leave the column out"


def known(heading: str) -> Column | None:
    text = _HOURLY.sub("", heading.lower()).replace("_", " ")
    if column := _KNOWN.get(cells.squeezed(re.sub(cells.CURRENCY, "", text))):
        sign = re.search(cells.CURRENCY, text)
        if column.key == "price":
            return column._replace(unit=sign[0] if sign else "")
        return None if sign else column
    text = cells.squeezed(text)
    for unit in cells.SIZE_UNITS:
        column = _KNOWN.get(text.removesuffix(unit))
        if column and resources.is_bytes(column.key):
            return column._replace(unit=unit)
    return None


def read(heading: str, values: Sequence[str], *, lenient: bool) -> Column | None:
    """None is a column that says nothing, or that the user has marked to be left out."""
    if heading.lower().startswith("ignore:"):
        return None
    if column := known(heading):
        return column
    if not (filled := [value for value in values if value]):
        return None
    role, key = _role_and_key(heading)
    if role not in ("", "label", "resource") or not _KEY.fullmatch(key):
        raise invalid(f"is neither a known column nor a label key; rename it, {_WAY_OUT}")
    if role:
        return Column("label" if role == "label" else "resource", key)
    if resources.is_whole_gpu(key.lower()):
        return Column("resource", key.lower())
    if _DEVICE.fullmatch(key):
        return Column("resource", key)
    if not _LABEL.fullmatch(key):
        if lenient and all(map(cells.is_amount, filled)):
            return Column("resource", key)
        _check_is_a_label(key, filled)
    return Column("label", key)


def _role_and_key(heading: str) -> tuple[str, str]:
    role, _, key = (part.strip() for part in heading.rpartition(":"))
    # A domain has no capitals, so there they show that the whole heading's case was changed.
    is_recased = re.match(r"(?=[^/]*[A-Z])[^/]*\.[^/]*/", key)
    return role.lower(), key.lower() if is_recased else key


def _check_is_a_label(key: str, values: Sequence[str]) -> None:
    """Nearly any word is a label key, and as a label a price or a GPU would count for nothing."""
    word, has_amounts = cells.squeezed(key), any(map(cells.is_amount, values))
    said = set(map(cells.squeezed, values)) - {"regular", "linux"}
    as_label = f"{quoted(f'label:{key}')} for a label, {_WAY_OUT}"
    if "/" in key:
        if has_amounts:
            raise invalid(f"is ambiguous; write {quoted(f'resource:{key}')}, or {as_label}")
    elif _MONEY.search(word):
        raise invalid(
            f"is not read: give each offering a row, with one hourly `price`; write {as_label}"
        )
    elif word in ("gpu", "gpus") or (has_amounts and _SIZE.search(word)):
        raise invalid(
            "is no resource that pods ask for; name one, such as nvidia.com/gpu or "
            f"ephemeral-storage, write {as_label}"
        )
    elif meant := [field for field in _TELLING if said & cells.WORDS[field].keys()]:
        raise invalid(f"has values of {meant[0]!r}; name it so, or write {as_label}")
    elif said & _PERIODS:
        raise invalid(f"names a longer period; give hourly prices, or write {as_label}")
    elif nearest := difflib.get_close_matches(word, _KNOWN, n=1, cutoff=0.85):
        raise invalid(f"did you mean {_KNOWN[nearest[0]].key!r}? Write {as_label}")
