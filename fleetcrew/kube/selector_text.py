"""A label selector as kubectl's `-l` takes it, such as `env=prod,zone in (a,b),!gpu`."""

import re
from typing import Any

from fleetcrew.errors import invalid, quoted

_WORD = r"[A-Za-z0-9][-A-Za-z0-9_./]*+"
_VALUE = rf"(?:{_WORD})?"
_VALUES = rf"\s*+{_VALUE}(?:\s*+,\s*+{_VALUE})*+\s*+"
_TERM = re.compile(
    rf"""\s*+(?:
        !\s*+(?P<absent>{_WORD})
        | (?P<key>{_WORD}) (?:
            \s*+(?P<operator>==|=|!=)\s*+(?P<value>{_VALUE})
            | \s++(?P<membership>in|notin)\s*+\((?P<values>{_VALUES})\)
        )?
    )\s*+(?:,(?!\s*+\Z)|\Z)""",
    re.VERBOSE,
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn"}


def parse(text: str) -> dict[str, Any]:
    """The selector in the form of a request. An empty one selects everything."""
    text, expressions, position = text.strip(), [], 0
    while position < len(text):
        if not (term := _TERM.match(text, position)):
            raise invalid(
                f"cannot read {quoted(text[position:])}; write terms such as env=prod, env!=dev, "
                "'zone in (a,b)', gpu or '!gpu', with commas between them"
            )
        expressions.append(_expression(term))
        position = term.end()
    return {"matchExpressions": expressions}


def _expression(term: re.Match[str]) -> dict[str, Any]:
    if term["absent"]:
        return {"key": term["absent"], "operator": "DoesNotExist"}
    if not (operator := term["operator"] or term["membership"]):
        return {"key": term["key"], "operator": "Exists"}
    values = [term["value"]] if term["operator"] else term["values"].split(",")
    return {
        "key": term["key"],
        "operator": _OPERATORS[operator],
        "values": [value.strip() for value in values],
    }
