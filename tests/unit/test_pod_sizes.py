import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetcrew import JobError
from fleetcrew.kube.pod_sizes import SkimmedPodSize, requested_by_node
from fleetcrew.model import pod_reader
from tests.support.objects import pod


def some_of(**fields):
    return st.fixed_dictionaries({}, optional=fields)


amounts = st.none() | some_of(cpu=st.sampled_from(["100m", "1", 2]), memory=st.just("1Gi"))
sizes = st.none() | some_of(requests=amounts, limits=amounts)
names = st.sampled_from("ab")
containers = st.lists(some_of(name=names, resources=sizes, restartPolicy=st.just("Always")))
statuses = st.lists(some_of(name=names, resources=sizes, allocatedResources=amounts), max_size=2)
infeasible = st.just([{"type": "PodResizePending", "reason": "Infeasible"}])
pods = some_of(
    spec=some_of(
        containers=containers, initContainers=containers, resources=sizes, overhead=amounts
    ),
    status=some_of(
        containerStatuses=statuses, initContainerStatuses=statuses, conditions=infeasible
    ),
)


def skimmed_requests(listed):
    """Each pod is alone on a node."""
    bound = [
        each | {"spec": each.get("spec", {}) | {"nodeName": str(n)}}
        for n, each in enumerate(listed)
    ]
    skimmed = msgspec.json.decode(json.dumps(bound), type=list[SkimmedPodSize])
    requests = requested_by_node(skimmed).values()
    return [{name: amount for name, amount in each.items() if amount} for each in requests]


@given(st.lists(pods, max_size=4))
def test_a_skimmed_pod_requests_what_it_does_when_read_in_full(listed):
    assert skimmed_requests(listed) == [pod_reader.read(each).template.request for each in listed]


def test_replicas_that_differ_only_in_an_infeasible_resize_are_told_apart():
    running = [{"name": "app", "resources": {"requests": {"cpu": "1"}}}]

    def resizing(reason):
        conditions = [{"type": "PodResizePending", "reason": reason}]
        status = {"containerStatuses": running, "conditions": conditions}
        return pod("web", cpu="2") | {"status": status}

    requests = skimmed_requests([resizing("Deferred"), resizing("Infeasible")])

    assert [each["cpu"] for each in requests] == [2000, 1000]


def test_a_wrong_quantity_is_still_refused_by_the_pods_name():
    with pytest.raises(JobError, match=r"Pod 'default/web'.*'lots' is not a quantity"):
        skimmed_requests([pod("web", cpu="lots")])
