"""Each row is one offering, and the rows of one name make an instance type."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from fleetcrew.documents import csv_text
from fleetcrew.documents.csv_text import Row, Table
from fleetcrew.errors import invalid, quoted, within
from fleetcrew.kube import resources
from fleetcrew.kube.labels import CAPACITY_TYPE, REGION, ZONE
from fleetcrew.planning.catalog_csv import cells, columns, numerals
from fleetcrew.planning.catalog_csv.columns import Column

_OF_EVERY_ROW = ("name", "zone", "capacityType", "price")
_OF_EVERY_TYPE = ("cpu", "memory")
_PLACE_LABELS = (REGION, "topology.k8s.aws/zone-id")
_LONGER_PERIOD = re.compile(r"monthly|yearly|annual|daily|(per |/)(day|month|year)", re.IGNORECASE)
# Real machines stay below 64. A number above this is likelier to be MiB.
_MOST_GIB_PER_CPU = 100

_Key = tuple[str, str]
"""A column's role and key."""


@dataclass
class _Type:
    first_row: int
    facts: dict[_Key, tuple[str, int]] = field(default_factory=dict)
    """Each with the row that gave it. Other rows repeat it or leave it empty."""
    offerings: list[dict[str, Any]] = field(default_factory=list)
    terms: dict[tuple[str, ...], tuple[object, int]] = field(default_factory=dict)

    def having(self, role: str) -> dict[str, str]:
        return {key: value for (own, key), (value, _) in self.facts.items() if own == role}


def instance_types(
    text: str, *, currency: str | None = None, lenient: bool = False
) -> list[dict[str, Any]]:
    """The types in kwok's format.

    `lenient` is for the example script, whose callers rely on it to take short rows, rows that
    contradict each other, any name or capacity type, and any column of amounts as a resource.
    """
    table = csv_text.read(text, lambda heading: columns.known(heading) is not None)
    with within(f"row {table.header.number}"):
        layout = _layout(table, lenient)
    _check_titles(table)
    if not table.rows and not lenient:
        raise invalid(f"row {table.header.number}: the header has no rows below it")
    reader = _Reader(table, layout, currency, lenient)
    for row in table.rows:
        with within(f"row {row.number}"):
            reader.add(row)
    return [_written(name, each) for name, each in reader.types.items()]


def _values(table: Table, index: int) -> list[str]:
    return [row.cells[index] for row in table.rows if index < len(row.cells)]


def _layout(table: Table, lenient: bool) -> dict[int, Column]:
    headings = table.header.cells
    named = {column.key for column in map(columns.known, headings) if column}
    if missing := [key for key in _OF_EVERY_ROW + _OF_EVERY_TYPE if key not in named]:
        note = "; `price` is for an hour" if "price" in missing else ""
        raise invalid(f"the CSV header lacks {', '.join(missing)}{note}")
    layout = {}
    for index, heading in enumerate(headings):
        with within(f"column {quoted(heading) if heading else index + 1}"):
            if column := columns.read(heading, _values(table, index), lenient=lenient):
                layout[index] = column
    return layout


def _check_titles(table: Table) -> None:
    for number, texts in table.titles:
        if _LONGER_PERIOD.search(" ".join(texts)):
            raise invalid(f"row {number}: the title names a longer period; give hourly prices")
        if sum(map(bool, texts)) > len(_OF_EVERY_ROW):
            raise invalid(f"row {number}: stands above the header; move it below, or remove it")


class _Reader:
    def __init__(
        self, table: Table, layout: dict[int, Column], currency: str | None, lenient: bool
    ) -> None:
        self.types: dict[str, _Type] = {}
        self._layout, self._lenient = layout, lenient
        self._headings = [h if h.isprintable() else quoted(h) for h in table.header.cells]
        self._currency = currency
        self._possible: set[str] = set()
        numeric = [i for i, c in layout.items() if c.role == "resource" or c.key == "price"]
        numbers = (cell for index in numeric for cell in _values(table, index))
        self._mark = numerals.decimal_mark(numbers, table.separator)

    def add(self, row: Row) -> None:
        said = self._read(row)
        if empty := [key for key in _OF_EVERY_ROW if ("field", key) not in said]:
            raise invalid(f"{empty[0]}: is empty; fill it in, or remove the row")
        name, zone, capacity_type, price = (said.pop(("field", key)) for key in _OF_EVERY_ROW)
        place = {ZONE: zone, CAPACITY_TYPE: capacity_type}
        place |= {key: said.pop(("label", key)) for key in _PLACE_LABELS if ("label", key) in said}
        offering: dict[str, Any] = {
            "Price": float(price),
            "Requirements": [{"key": k, "operator": "In", "values": [v]} for k, v in place.items()],
        }
        if said.pop(("field", "available"), "") == "false":
            offering["Available"] = False
        said.pop(("field", "currency"), None)
        each = self.types.setdefault(name, _Type(row.number))
        for key, value in said.items():
            first, number = each.facts.setdefault(key, (value, row.number))
            if not (self._lenient or _are_equal(key, first, value)):
                raise invalid(f"{key[1]}: {name} has {value} here, but {first} in row {number}")
        earlier, number = each.terms.setdefault((zone, capacity_type), (offering, row.number))
        if earlier != offering and not self._lenient:
            raise invalid(
                f"row {number} offers {name} as {capacity_type} in {zone} too, "
                "at another price, region or availability; remove one of them"
            )
        each.offerings.append(offering)

    def _read(self, row: Row) -> dict[_Key, str]:
        is_short = len(row.cells) <= max(self._layout) and not self._lenient
        if is_short or any(row.cells[len(self._headings) :]):
            way_out = "give each column a cell" if is_short else "quote cells with the separator"
            raise invalid(
                f"has {len(row.cells)} cells, but the header has {len(self._headings)}; {way_out}"
            )
        said: dict[_Key, str] = {}
        for index, cell in enumerate(row.cells):
            if cell and (column := self._layout.get(index)):
                with within(self._headings[index]):
                    key, value = (column.role, column.key), self._value(column, cell)
                    if not _are_equal(key, said.setdefault(key, value), value):
                        raise invalid(f"two columns give {column.key}, and differ; remove one")
        return said

    def _value(self, column: Column, cell: str) -> str:
        if column.role == "resource":
            return cells.amount(cell, column.key, self._mark, column.unit)
        if column.role == "label":
            return cells.label_value(cell)
        if column.key == "price":
            hourly, signs = cells.price(cell, self._mark)
            self._check_currency([column.unit, *sorted(signs)])
            return repr(hourly)
        if column.key == "currency":
            self._check_currency([cell])
            return cell
        words = cells.WORDS.get(column.key, {})
        if self._lenient and column.key != "unit":
            return words.get(cells.squeezed(cell), cell)
        return cells.word(cell, words) if words else cells.label_value(cell)

    def _check_currency(self, signs: Iterable[str]) -> None:
        for codes in map(cells.currencies, filter(None, signs)):
            if self._currency and self._currency not in codes:
                raise invalid(
                    f"is in {quoted(codes[0])}, but the setting `currency` is {self._currency}; "
                    "give every price in one currency, and name that one in the settings"
                )
            self._possible = set(codes) & (self._possible or set(codes))
            if not self._possible:
                raise invalid(f"is in {quoted(codes[0])}, unlike earlier ones; use one currency")


def _are_equal(key: _Key, one: str, other: str) -> bool:
    if one == other or key[0] != "resource":
        return one == other
    return resources.amounts_of({key[1]: one}) == resources.amounts_of({key[1]: other})


def _written(name: str, each: _Type) -> dict[str, Any]:
    fields, capacity = each.having("field"), each.having("resource")
    with within(f"row {each.first_row}"):
        _check_size(capacity)
    written: dict[str, Any] = {
        "name": name,
        "architecture": fields.get("architecture", ""),
        "resources": capacity,
        "offerings": each.offerings,
    }
    if "os" in fields:
        written["operatingSystems"] = [fields["os"]]
    if labels := each.having("label"):
        written["labels"] = labels
    return written


def _check_size(capacity: dict[str, str]) -> None:
    amounts = resources.amounts_of(capacity)
    if empty := [key for key in _OF_EVERY_TYPE if not amounts.get(key)]:
        raise invalid(f"{empty[0]}: is empty or 0; fill it in, or remove the row")
    if amounts["memory"] / 2**30 > _MOST_GIB_PER_CPU * max(1, amounts["cpu"] / 1000) and (
        capacity["memory"].endswith("Gi")
    ):
        raise invalid(
            f"memory: {capacity['memory']} is unlikely beside {capacity['cpu']} CPUs; "
            "a bare number is GiB, so write it with Mi or Ti"
        )
