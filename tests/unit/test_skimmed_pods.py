import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetcrew import JobError
from fleetcrew.kube import values
from fleetcrew.kube.pod_request import PodRequests
from fleetcrew.kube.pods import Pod
from fleetcrew.kube.skimmed_pods import SkimmedPod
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


def skimmed(written):
    return msgspec.json.decode(json.dumps(written), type=SkimmedPod)


@given(st.lists(pods, max_size=4))
def test_a_skimmed_pod_requests_what_it_does_when_read_in_full(listed):
    shared = PodRequests()

    for written in listed:
        assert shared.of(skimmed(written)) == PodRequests().of(values.convert(written, Pod))


def test_replicas_that_differ_only_in_an_infeasible_resize_are_told_apart():
    running = [{"name": "app", "resources": {"requests": {"cpu": "1"}}}]
    shared = PodRequests()

    def millicores(reason):
        conditions = [{"type": "PodResizePending", "reason": reason}]
        status = {"containerStatuses": running, "conditions": conditions}
        return shared.of(skimmed(pod("web", cpu="2") | {"status": status}))["cpu"]

    assert [millicores("Deferred"), millicores("Infeasible")] == [2000, 1000]


def test_a_wrong_quantity_is_still_refused_by_the_pods_name():
    with pytest.raises(JobError, match=r"Pod 'default/web'.*'lots' is not a quantity"):
        PodRequests().of(skimmed(pod("web", cpu="lots")))
