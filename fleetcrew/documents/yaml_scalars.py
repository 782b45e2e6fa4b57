"""Unquoted YAML scalars as kubectl reads them.

PyYAML's own rules differ: it makes dates of timestamps and 90 of `1:30`, fails on `=`, and
takes `y`, `12e6` and `08` for strings.
"""

import math
import re

from fleetcrew.errors import invalid, quoted

Scalar = str | int | float | bool | None


def _spellings(*words: str) -> list[str]:
    return [spelling for word in words for spelling in (word, word.capitalize(), word.upper())]


_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(_spellings("y", "yes", "true", "on"), True),
    **dict.fromkeys(_spellings("n", "no", "false", "off"), False),
    **dict.fromkeys(_spellings("", "~", "null"), None),
}
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_PREFIXED = re.compile(r"[-+]?0(?:[xX][0-9a-fA-F]{1,16}|[oO][0-7]{1,22}|[bB][01]{1,64})")
_OCTAL = re.compile(r"[-+]?0[0-7]{1,22}")
_DECIMAL = re.compile(r"[-+]?[0-9]{1,20}")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]++|[0-9]++(?:\.[0-9]*+)?)(?:[eE][-+]?[0-9]++)?")
# Below this, Go writes a whole float into JSON as an integer.
_WHOLE_FLOAT_LIMIT = 1e21


def read(text: str) -> Scalar:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    if _NOT_FINITE.fullmatch(text):
        raise invalid(f"{quoted(text)} is not a JSON number; put it in quotes")
    number = _number(text.replace("_", ""))
    return text if number is None else number


def _number(digits: str) -> int | float | None:
    for pattern, base in ((_PREFIXED, 0), (_OCTAL, 8), (_DECIMAL, 10)):
        if pattern.fullmatch(digits):
            return int(digits, base)
    if not _FLOAT.fullmatch(digits) or math.isinf(number := float(digits)):
        return None
    return int(number) if number.is_integer() and abs(number) < _WHOLE_FLOAT_LIMIT else number


def needs_quotes(text: str) -> bool:
    return bool(_NOT_FINITE.fullmatch(text)) or not isinstance(read(text), str)
