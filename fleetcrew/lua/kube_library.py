"""`require("kube")`: Karmada's helpers. Arguments come as JSON values, and nil as None."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

from fleetcrew.errors import invalid, quoted
from fleetcrew.kube import dependencies, quantity, readable, workloads
from fleetcrew.kube.fields import Fields
from fleetcrew.kube.values import DEFAULT_NAMESPACE


def _expect(arguments: tuple[Any, ...], count: int) -> tuple[Any, ...]:
    if len(arguments) != count:
        raise invalid(f"takes {readable.counted(count, 'argument')}, not {len(arguments)}")
    return arguments


def _quantity(text: object) -> quantity.Quantity:
    if not isinstance(text, str | None):
        raise invalid(f"expected a quantity as a string, got {quoted(text)}")
    return quantity.parse(0 if text is None else text)


def _pod_spec(template: object) -> Fields:
    if not isinstance(template, dict):
        raise invalid(f"expected a pod template, got {quoted(template)}")
    return Fields(template).at("spec")


def _resource_add(*arguments: Any) -> str:
    return str(quantity.total(map(_quantity, arguments)))


def _get_resource_quantity(*arguments: Any) -> float:
    (text,) = _expect(arguments, 1)
    if (nanos := _quantity(text).nanos) < 0:
        raise invalid(f"{quoted(text)} is negative")
    return float(Fraction(nanos, quantity.NANOS_PER_UNIT))


def _accurate_pod_requirements(*arguments: Any) -> Any:
    (template,) = _expect(arguments, 1)
    return workloads.pod_requirements(_pod_spec(template)) or None


def _get_pod_dependencies(*arguments: Any) -> Any:
    template, namespace = _expect(arguments, 2)
    if not isinstance(namespace, str | None):
        raise invalid(f"expected a namespace as a string, got {quoted(namespace)}")
    namespace = DEFAULT_NAMESPACE if namespace is None else namespace
    return dependencies.of_pod(_pod_spec(template), namespace) or None


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "resourceAdd": _resource_add,
    "getResourceQuantity": _get_resource_quantity,
    "accuratePodRequirements": _accurate_pod_requirements,
    "getPodDependencies": _get_pod_dependencies,
}
