"""What keeps a pod off every node, or is beyond the model. Either costs only that pod."""

from collections.abc import Collection

from fleetcrew.errors import JobError
from fleetcrew.kube.selectors import NodeSelectorTerm
from fleetcrew.model.pod import PodTemplate
from fleetcrew.scheduling.obstacle import Obstacle

_MODELLED_VOLUMES = {
    *("persistentVolumeClaim", "ephemeral", "emptyDir", "configMap", "secret", "projected"),
    *("downwardAPI", "hostPath", "nfs", "csi", "image"),
}


def obstacle(template: PodTemplate, schedulers: Collection[str]) -> Obstacle | None:
    spec = template.spec
    if spec.scheduling_gates:
        return Obstacle("SchedulingGated", "it has schedulingGates")
    features = {
        "resourceClaims": spec.resource_claims,
        "its schedulerName": (spec.scheduler_name or "default-scheduler") not in schedulers,
        "a toleration's operator": any(
            each.operator not in ("", "Equal", "Exists") for each in spec.tolerations
        ),
    }
    sources = sorted(template.volume_sources - _MODELLED_VOLUMES)
    features |= {f"the volume source {source}": True for source in sources}
    if feature := next(filter(features.get, features), None):
        return Obstacle("UnsupportedConstraint", f"{feature} is not modelled")
    terms = spec.node_affinity.node_selector_terms if spec.node_affinity else ()
    if terms and all(flaws := [_flaw(term) for term in terms]):
        return Obstacle("NodeSelectorMismatch", f"its node affinity matches no node: {flaws[0]}")
    return None


def _flaw(term: NodeSelectorTerm) -> str | None:
    """kube-scheduler lets a term that it cannot read match nothing, and tries the others."""
    try:
        for requirement in term.match_expressions + term.match_fields:
            requirement.check_planned()
    except JobError as error:
        return error.message
    return None
