"""Karmada's ResourceInterpreterCustomization."""

from collections.abc import Iterable, Sequence
from operator import attrgetter

from fleetcrew.errors import invalid, quoted
from fleetcrew.jobs.interpret.operations import OPERATIONS
from fleetcrew.kube.values import ApiType, Object, Value

CUSTOMIZATION = ApiType(
    "config.karmada.io",
    "v1alpha1",
    "ResourceInterpreterCustomization",
    "resourceinterpretercustomizations",
    namespaced=False,
)
_NAME = attrgetter("metadata.name")


class _Target(Value, frozen=True):
    api_version: str = ""
    kind: str = ""


class _Script(Value, frozen=True):
    lua_script: str = ""


class _Spec(Value, frozen=True):
    target: _Target = _Target()
    customizations: dict[str, _Script | None] = {}


class Customization(Object, frozen=True):
    kind: str = CUSTOMIZATION.kind
    spec: _Spec = _Spec()

    def check(self) -> None:
        if self.kind != CUSTOMIZATION.kind:
            raise invalid(f"expected a {CUSTOMIZATION.kind}, got a {quoted(self.kind)}")
        if not all(self.target):
            raise invalid(f"{self.title} needs `spec.target.apiVersion` and `spec.target.kind`")

    @property
    def title(self) -> str:
        return f"customization {self.name!r}"

    @property
    def target(self) -> tuple[str, str]:
        return self.spec.target.api_version, self.spec.target.kind

    def script(self, operation: str) -> str:
        entry = self.spec.customizations.get(OPERATIONS[operation].script_key)
        return entry.lua_script if entry else ""


def in_force(*sources: Sequence[Customization]) -> list[Customization]:
    """A name in an earlier source hides that name in the later ones."""
    chosen: list[Customization] = []
    for source in sources:
        if chosen and source:
            hidden = {earlier.name for earlier in chosen}
            source = [candidate for candidate in source if candidate.name not in hidden]
        chosen += source
    return chosen


def answering(
    customizations: Iterable[Customization], target: tuple[str, str], operation: str
) -> list[Customization]:
    found = [c for c in customizations if c.target == target and c.script(operation)]
    found.sort(key=_NAME)
    return found
