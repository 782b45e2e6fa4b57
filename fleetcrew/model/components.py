"""The kinds of pod that one custom object makes, each as a workload of its own."""

import dataclasses
from collections.abc import Sequence
from typing import Any, TypeVar

from fleetcrew.kube.fields import Fields
from fleetcrew.kube.values import Value
from fleetcrew.model import installed, manifests
from fleetcrew.model.owners import WorkloadName
from fleetcrew.model.workload import Membership, Workload


class Component(Value, frozen=True):
    name: str
    replicas: int
    template: dict[str, Any] | None = None
    """None if it is that of the object's `workloadRef`."""
    claim_templates: list[dict[str, Any]] = []
    new_labels: tuple[str, ...] = ()
    """Those whose value only the controller can make, such as a hash."""
    index_labels: tuple[str, ...] = ()
    selector: dict[str, str] = {}
    owner: str = ""
    pods_per_scale: int = 0
    is_elastic: bool = False


class Components(Value, frozen=True):
    components: list[Component] = []
    warnings: list[str] = []
    """Sentences without their subject, which is the object."""


P = TypeVar("P", Component, Workload)


def as_workload(
    manifest: Fields, component: Component, template: Fields, position: int
) -> Workload:
    claims = Fields({"volumeClaimTemplates": component.claim_templates}, template.path)
    found = manifests.templated(manifest, template, claims, position)
    new = dict.fromkeys(component.new_labels, f"{manifests.NEW} {found.name}")
    return dataclasses.replace(
        found,
        template=dataclasses.replace(found.template, labels={**found.template.labels, **new}),
        replicas=component.replicas,
        index_labels=component.index_labels,
        component=component.name,
        membership=Membership(component.selector, component.owner),
        pods_per_scale=component.pods_per_scale,
        is_elastic=component.is_elastic,
    )


def main(parts: Sequence[P]) -> P:
    """The one that a number of replicas is about: the largest, and of those the last."""
    return max(reversed(parts), key=lambda each: each.replicas)


def reference(manifest: Fields) -> WorkloadName:
    """What an Argo Rollout takes its pod template from."""
    named = manifest.at("spec", "workloadRef")
    return installed.name_of(manifest)._replace(kind=named.text("kind"), name=named.text("name"))
