"""Which clusters the table shows: the filter, the order and the page that the address asks for."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlencode

from fleetcrew.errors import JobError
from fleetcrew.gateway.page.fleet import Row, Standing
from fleetcrew.kube import selector_text, values
from fleetcrew.kube.selectors import LabelSelector

# Drawing a row costs far more than reading it, so a refresh draws no more than these.
_ROWS_PER_PAGE = 20
_LONGEST_FILTER = 500
_OPERATOR = re.compile(r"[=!,(]")
# A term of a selector may have spaces around its operators and within its brackets.
_PIECE = re.compile(r"(?:\s*+(?:[=,]|!=)\s*+|!\s*+|\s++(?:not)?in\s*+\([^)]*+\)|\S)+")
_STATE_IN_WORDS = re.compile("|".join(each.value for each in Standing if " " in each.value), re.I)


class Column(NamedTuple):
    title: str
    value: Callable[[Row], float | str | None]
    starts_high: bool = True


COLUMNS = {
    "name": Column("Cluster", lambda row: row.cluster.name, starts_high=False),
    "state": Column("State", lambda row: row.standing.position, starts_high=False),
    "nodes": Column("Nodes ready", lambda row: row.nodes.ready_num if row.nodes else None),
    "cpu": Column("CPU", lambda row: row.share_of("cpu")),
    "memory": Column("Memory", lambda row: row.share_of("memory")),
    "gpu": Column("GPU", lambda row: row.share_of("gpu")),
    "grades": Column("Nodes by grade", lambda row: row.mean_grade),
    "price": Column("Price an hour", lambda row: row.cost.hourly_price if row.cost else None),
}
_FIRST_ORDER = "state"


@dataclass(frozen=True)
class Selection:
    filter: str
    column: str
    is_descending: bool
    page: int

    @classmethod
    def of(cls, query: Mapping[str, str]) -> "Selection":
        """An order or a page that makes no sense gives the first."""
        order, page = query.get("sort", ""), query.get("page", "")
        if order.removeprefix("-") not in COLUMNS:
            order = _FIRST_ORDER
        return cls(
            filter=query.get("filter", "")[:_LONGEST_FILTER],
            column=order.removeprefix("-"),
            is_descending=order.startswith("-"),
            page=int(page) if re.fullmatch("[1-9][0-9]{0,5}", page) else 1,
        )

    def link_to_order(self, column: str) -> str:
        descends = not self.is_descending if column == self.column else COLUMNS[column].starts_high
        return self._link(column, descends, "")

    def link_to_page(self, page: int) -> str:
        return self._link(self.column, self.is_descending, str(page))

    def _link(self, column: str, is_descending: bool, page: str) -> str:
        query = {"filter": self.filter, "sort": "-" * is_descending + column, "page": page}
        return f"?{urlencode({name: value for name, value in query.items() if value})}"


class Table(NamedTuple):
    selection: Selection
    rows: Sequence[Row] = ()
    matching: int = 0
    page: int = 1
    pages: int = 1
    complaint: str = ""
    """Why the filter cannot be read."""


def table(rows: Sequence[Row], selection: Selection, held: Collection[str]) -> Table:
    """A row that the reader is on stays, even once its place is on another page."""
    try:
        tests = _tests(selection.filter)
    except JobError as error:
        return Table(selection, complaint=error.message)
    matching = _in_order([row for row in rows if all(test(row) for test in tests)], selection)
    pages = max(math.ceil(len(matching) / _ROWS_PER_PAGE), 1)
    page = min(selection.page, pages)
    shown = [
        row
        for place, row in enumerate(matching)
        if place // _ROWS_PER_PAGE == page - 1 or row.cluster.name in held
    ]
    return Table(selection, shown, len(matching), page, pages)


def _in_order(rows: Sequence[Row], selection: Selection) -> list[Row]:
    """Rows without a value come last either way, and ties keep the order of their names."""
    pairs = [(COLUMNS[selection.column].value(row), row) for row in rows]
    known = [(value, row) for value, row in pairs if value is not None]
    known.sort(key=lambda pair: pair[0], reverse=selection.is_descending)
    return [row for _, row in known] + [row for value, row in pairs if value is None]


def _tests(text: str) -> list[Callable[[Row], bool]]:
    return [
        _of_selector(piece) if _OPERATOR.search(piece) else _of_word(piece)
        for piece in _PIECE.findall(_STATE_IN_WORDS.sub(lambda m: m[0].replace(" ", "-"), text))
    ]


def _of_selector(text: str) -> Callable[[Row], bool]:
    selector = values.convert(selector_text.parse(text), LabelSelector)
    return lambda row: selector.matches(row.cluster.labels)


def _of_word(word: str) -> Callable[[Row], bool]:
    lower = word.lower()
    return lambda row: (
        lower in row.cluster.name
        or word in row.cluster.labels
        or word in row.cluster.labels.values()
        or any(state.startswith(lower) for state in row.state_words)
    )
