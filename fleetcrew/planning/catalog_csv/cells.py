"""What one cell says."""

import re
from collections.abc import Mapping
from decimal import Decimal

from fleetcrew.errors import hint, invalid, quoted
from fleetcrew.kube import resources
from fleetcrew.planning.catalog_csv import numerals

CURRENCY = (
    r"us\$|[$€£¥₹₩]|usd|eur|gbp|jpy|cny|inr|krw|chf|cad|aud|nzd|sgd|hkd|brl|sek|nok|dkk|pln|czk"
)
_SIGNS = {
    "US$": "USD",
    "$": "USD CAD AUD NZD SGD HKD MXN",
    "€": "EUR",
    "£": "GBP",
    "¥": "JPY CNY",
    "₹": "INR",
    "₩": "KRW",
}
_PRICE = re.compile(
    rf"(?P<before>{CURRENCY})?\s*(?P<numeral>{numerals.NUMERAL})\s*(?P<after>{CURRENCY})?"
    r"\s*(?:(?:/|per)\s*(?:h|hr|hour)|hourly)?",
    re.IGNORECASE,
)
_AMOUNT = re.compile(rf"(?P<numeral>{numerals.NUMERAL})\s*(?P<unit>[A-Za-z]*)")
_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)
# The clouds write GB and mean GiB.
SIZE_UNITS = {f"{p.lower()}{end}": f"{p}i" for p in "KMGT" for end in ("i", "ib", "b")}
_COUNT_UNITS = ("", "cpu", "cpus", "vcpu", "vcpus", "core", "cores")
# No machine has this many GiB of anything, or fewer bytes of memory.
_SURELY_BYTES = 2**24


def _spellings(meanings: Mapping[str, str]) -> dict[str, str]:
    return {word: meaning for meaning, words in meanings.items() for word in words.split()}


WORDS = {
    "architecture": _spellings(
        {
            "amd64": "amd64 x8664 x64 x86",
            "arm64": "arm64 aarch64 arm",
            "ppc64le": "ppc64le",
            "s390x": "s390x",
            "riscv64": "riscv64",
        }
    ),
    "capacityType": _spellings(
        {
            "on-demand": "ondemand regular payasyougo",
            "spot": "spot preemptible",
            "reserved": "reserved",
        }
    ),
    "os": _spellings({"linux": "linux linuxunix", "windows": "windows"}),
    "available": _spellings({"true": "true yes y 1", "false": "false no n 0"}),
    "unit": _spellings({"hour": "h hr hrs hour hours 1hour hourly"}),
}


def squeezed(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def word(cell: str, meanings: Mapping[str, str]) -> str:
    if meaning := meanings.get(squeezed(cell)):
        return meaning
    raise invalid(f"{quoted(cell)} is not known; {hint(cell, set(meanings.values()))}")


def label_value(cell: str) -> str:
    if not _LABEL_VALUE.fullmatch(cell):
        raise invalid(
            f"{quoted(cell)} cannot be a label's value; use up to 63 letters, digits and -_."
        )
    return cell


def currencies(sign: str) -> list[str]:
    """The codes that a sign or a code can stand for."""
    return _SIGNS.get(sign.upper(), sign.upper()).split()


def price(cell: str, mark: str | None) -> tuple[float, set[str]]:
    """With the signs or codes of currency in the cell."""
    if not (parts := _PRICE.fullmatch(cell.removeprefix("+"))):
        raise invalid(f"{quoted(cell)} is not a price for an hour; write one like 0.25")
    hourly = numerals.parse(parts["numeral"], mark, may_be_thousands=False)
    return float(hourly), {sign for sign in parts.group("before", "after") if sign}


def is_amount(cell: str) -> bool:
    return bool(re.fullmatch(rf"{numerals.NUMERAL}\s*([kKMGT]i?B?|m)?", cell))


def amount(cell: str, resource: str, mark: str | None, header_unit: str) -> str:
    """A quantity. One that Kubernetes reads in the same way keeps its spelling."""
    if not (parts := _AMOUNT.fullmatch(cell)):
        raise invalid(f"{quoted(cell)} is not an amount; write one like 4 or 16Gi")
    number, unit = numerals.parse(parts["numeral"], mark), parts["unit"]
    if resources.is_bytes(resource):
        return f"{number:f}{_size_suffix(number, unit or header_unit)}"
    if resource == "cpu":
        if unit == "m" or unit.lower() in _COUNT_UNITS:
            return f"{number:f}{'m' if unit == 'm' else ''}"
    elif (unit and resource != resources.PODS) or (not unit and number == int(number)):
        resources.amounts_of({resource: f"{number:f}{unit}"})
        return f"{number:f}{unit}"
    raise invalid(f"{quoted(cell)} is not a count; write one like 4")


def _size_suffix(number: Decimal, unit: str) -> str:
    if not unit:
        return "Gi" if 0 < number < _SURELY_BYTES else ""
    if unit in ("k", "M", "G", "T"):
        return unit
    if unit.lower() not in SIZE_UNITS:
        raise invalid(f"{quoted(unit)} is not a unit of size; use Mi, Gi or Ti")
    return SIZE_UNITS[unit.lower()]
