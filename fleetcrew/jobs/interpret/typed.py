"""Results with a fixed shape, read as Go reads JSON into Karmada's types.

Field names match in any letter case, unknown fields are dropped, and a wrong type is refused.
"""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from fleetcrew.errors import JobError, invalid, placed, quoted, within
from fleetcrew.jobs.interpret.operations import MAX_REPLICAS
from fleetcrew.jobs.interpret.result import Dependency
from fleetcrew.kube import quantity, values
from fleetcrew.kube.selectors import LabelSelector

_Shape = Callable[[Any], Any]

_LABEL_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_LABEL_KEY = re.compile(rf"([a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_LABEL_NAME}")
_LABEL_VALUE = re.compile(f"({_LABEL_NAME})?")


def _of_type(expected: type, name: str) -> _Shape:
    def read(value: Any) -> Any:
        if type(value) is not expected:
            raise invalid(f"expected {name}, got {quoted(value)}")
        return value

    return read


_text, _integer = _of_type(str, "a string"), _of_type(int, "a whole number")
_any_list, _any_map = _of_type(list, "a list"), _of_type(dict, "a map")


def _inside(place: object, shape: _Shape, value: Any) -> Any:
    try:
        return shape(value)
    except JobError as error:
        raise placed(error, str(place)) from None


def _list_of(shape: _Shape) -> _Shape:
    return lambda items: [
        _inside(f"item {number}", shape, item)
        for number, item in enumerate(_any_list(items), 1)
        if item is not None
    ]


def _map_of(shape: _Shape) -> _Shape:
    return lambda entries: {
        key: _inside(key, shape, item) for key, item in _any_map(entries).items()
    }


class _Record:
    """An empty record stays. An empty string, list or map in it is left out."""

    def __init__(self, **fields: _Shape) -> None:
        self._fields = fields

    def __call__(self, value: Any) -> dict[str, Any]:
        if not _any_map(value):
            return {}
        in_any_case = {key.lower(): item for key, item in value.items()}
        read = {}
        for name, shape in self._fields.items():
            if (given := value.get(name, in_any_case.get(name.lower()))) is not None:
                item = _inside(name, shape, given)
                if item or item == 0 or isinstance(shape, _Record):
                    read[name] = item
        return read


def replica_count(number: float) -> int:
    if not 0 <= int(number) <= MAX_REPLICAS:
        raise invalid(f"{quoted(number)} replicas is not within 0 to {MAX_REPLICAS}")
    return int(number)


_expressions = _list_of(_Record(key=_text, operator=_text, values=_list_of(_text)))
_toleration = _Record(
    key=_text, operator=_text, value=_text, effect=_text, tolerationSeconds=_integer
)
_term = _Record(matchExpressions=_expressions, matchFields=_expressions)
node_claim = _Record(
    nodeSelector=_map_of(_text),
    tolerations=_list_of(_toleration),
    hardNodeAffinity=_Record(nodeSelectorTerms=_list_of(_term)),
)
_POD_FIELDS: dict[str, _Shape] = {
    "resourceRequest": _map_of(lambda value: str(quantity.parse(value))),
    "nodeClaim": node_claim,
    "priorityClassName": _text,
}
requirements = _Record(**_POD_FIELDS, namespace=_text)
_component = _Record(
    name=_text,
    replicas=lambda count: replica_count(_integer(count)),
    replicaRequirements=_Record(**_POD_FIELDS),
)
components = _list_of(lambda value: {"name": "", "replicas": 0} | _component(value))
_reference = _Record(
    apiVersion=_text,
    kind=_text,
    namespace=_text,
    name=_text,
    labelSelector=_Record(matchLabels=_map_of(_text), matchExpressions=_expressions),
)


def _dependency(value: Any) -> dict[str, Any]:
    found = _reference(value)
    if not (found.keys() >= {"apiVersion", "kind"} and found.keys() & {"name", "labelSelector"}):
        raise invalid("a dependency needs apiVersion, kind, and name or labelSelector")
    with within("labelSelector"):
        _check_selector(values.convert(found.get("labelSelector", {}), LabelSelector))
    return found


def _check_selector(selector: LabelSelector) -> None:
    selector.check()
    wanted = [(key, (value,)) for key, value in selector.match_labels.items()]
    for key, options in wanted + [(term.key, term.values) for term in selector.match_expressions]:
        if not (_LABEL_KEY.fullmatch(key) and all(map(_LABEL_VALUE.fullmatch, options))):
            raise invalid(f"{quoted(key)} or its value cannot be a label")


dependencies = _list_of(_dependency)


def in_order(references: Iterable[Dependency]) -> list[Dependency]:
    """Dependencies, sorted and without duplicates."""

    def key(found: Dependency) -> tuple[str, ...]:
        names = found["apiVersion"], found["kind"], found.get("namespace", "")
        selector = found.get("labelSelector")
        selected = "" if selector is None else json.dumps(selector, sort_keys=True)
        return *names, found.get("name", ""), selected

    by_key = {key(found): found for found in references}
    return [by_key[each] for each in sorted(by_key)]
