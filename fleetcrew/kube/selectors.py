"""Label selectors and node selectors."""

import re
from collections.abc import Mapping

from fleetcrew.errors import hint, invalid, quoted, within
from fleetcrew.kube.values import Value

_LABEL_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_NODE_OPERATORS = (*_LABEL_OPERATORS, "Gt", "Lt")
PLANNED_OPERATORS = (*_NODE_OPERATORS, "Gte", "Lte")
"""With Karpenter's own two."""
_NAME_FIELD = "metadata.name"
_INTEGER = re.compile(r"([+-]?)0*([0-9]{1,19})")


def parse_int64(text: str) -> int | None:
    if not (parts := _INTEGER.fullmatch(text)):
        return None
    number = int(parts[1] + parts[2])
    return number if -(2**63) <= number < 2**63 else None


class Requirement(Value, frozen=True):
    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        label = labels.get(self.key)
        match self.operator:
            case "In":
                return label in self.values
            case "NotIn":
                return label not in self.values
            case "Exists":
                return label is not None
            case "DoesNotExist":
                return label is None
            case "Gt" | "Lt" | "Gte" | "Lte" if label is not None and len(self.values) == 1:
                return self._compares(parse_int64(label), parse_int64(self.values[0]))
        return False

    def _compares(self, label: int | None, bound: int | None) -> bool:
        if label is None or bound is None:
            return False
        if label == bound:
            return self.operator in ("Gte", "Lte")
        return (label > bound) == self.operator.startswith("Gt")

    def check(self, operators: tuple[str, ...]) -> None:
        if not self.key:
            raise invalid("needs a `key`")
        if self.operator not in operators:
            advice = hint(self.operator, operators)
            raise invalid(f"unknown operator {quoted(self.operator)}; {advice}")
        if self.operator in ("In", "NotIn") and not self.values:
            raise invalid(f"{self.operator} needs at least one entry in `values`")
        if self.operator in ("Exists", "DoesNotExist") and self.values:
            raise invalid(f"{self.operator} takes no `values`")
        self.check_bound()

    def check_bound(self) -> None:
        is_integer = len(self.values) == 1 and parse_int64(self.values[0]) is not None
        if self.operator.startswith(("Gt", "Lt")) and not is_integer:
            raise invalid(f"{self.operator} needs exactly one integer in `values`")

    def check_planned(self) -> None:
        """Refuse only what can match no node by mistake."""
        with within(quoted(self.key)):
            if self.operator not in PLANNED_OPERATORS:
                raise invalid(f"unknown operator {quoted(self.operator)}")
            self.check_bound()


def has_labels(labels: Mapping[str, str], wanted: Mapping[str, str]) -> bool:
    return wanted.items() <= labels.items()


def _check_expressions(expressions: tuple[Requirement, ...], operators: tuple[str, ...]) -> None:
    for index, expression in enumerate(expressions):
        with within(f"matchExpressions[{index}]"):
            expression.check(operators)


class LabelSelector(Value, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return has_labels(labels, self.match_labels) and all(
            expression.matches(labels) for expression in self.match_expressions
        )

    def check(self) -> None:
        _check_expressions(self.match_expressions, _LABEL_OPERATORS)


class NodeSelectorTerm(Value, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        return (
            bool(self.match_expressions or self.match_fields)
            and all(expression.matches(labels) for expression in self.match_expressions)
            and all(field.matches({_NAME_FIELD: name}) for field in self.match_fields)
        )

    def check(self) -> None:
        _check_expressions(self.match_expressions, _NODE_OPERATORS)
        for index, field in enumerate(self.match_fields):
            with within(f"matchFields[{index}]"):
                field.check(("In", "NotIn"))
                if field.key != _NAME_FIELD or len(field.values) != 1:
                    raise invalid(f"takes only the key {_NAME_FIELD}, with exactly one value")


class NodeAffinity(Value, frozen=True):
    """A required node affinity. One without terms matches no node."""

    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        return any(term.matches(name, labels) for term in self.node_selector_terms)

    @classmethod
    def to_node(cls, name: str) -> "NodeAffinity":
        return cls((NodeSelectorTerm(match_fields=(Requirement(_NAME_FIELD, "In", (name,)),)),))

    def check(self) -> None:
        for index, term in enumerate(self.node_selector_terms):
            with within(f"nodeSelectorTerms[{index}]"):
                term.check()
