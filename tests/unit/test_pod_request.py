import pytest

from fleetcrew.kube import pod_request, values
from fleetcrew.kube.pod_sizes import PodSize
from tests.support.objects import container


def request_of(status=None, **spec):
    pod = values.convert({"spec": spec, "status": status}, PodSize)
    return pod_request.effective_request(pod.spec, pod.status)


def running_with(cpu, name="app"):
    return {"name": name, "resources": {"requests": {"cpu": cpu}}}


def test_a_sidecar_counts_for_the_app_and_for_later_init_containers_only():
    init = [container("a", cpu="900m"), container("b", sidecar=True, cpu="400m")]

    assert request_of(initContainers=init, containers=[container(cpu="100m")]) == {"cpu": 900}
    assert request_of(initContainers=init[::-1], containers=[container(cpu="100m")]) == {
        "cpu": 1300
    }
    assert request_of(initContainers=init, containers=[container(cpu="600m")]) == {"cpu": 1000}


def test_a_limit_stands_in_for_a_missing_request_but_not_for_zero():
    app = container(cpu="0", limits={"cpu": "2", "memory": "1Ki", "widgets": "many"})

    assert request_of(containers=[app]) == {"cpu": 0, "memory": 1024}


def test_fractions_of_a_byte_are_rounded_once_per_pod():
    assert request_of(containers=[container(memory="400m")] * 2) == {"memory": 1}


@pytest.mark.parametrize(
    ("reason", "running", "expected"),
    [("Deferred", "1", 2000), ("Deferred", "3", 3000), ("Infeasible", "1", 1000)],
)
def test_a_resize_holds_the_larger_size_unless_it_is_infeasible(reason, running, expected):
    status = {
        "conditions": [{"type": "PodResizePending", "reason": reason}],
        "containerStatuses": [running_with(running)],
    }

    assert request_of(status, containers=[container(cpu="2")]) == {"cpu": expected}


def test_the_status_of_an_ordinary_init_container_is_not_read():
    status = {"initContainerStatuses": [running_with("5")]}

    assert request_of(status, initContainers=[container(cpu="1")]) == {"cpu": 1000}


def test_pod_level_resources_replace_those_of_the_containers_before_overhead():
    found = request_of(
        containers=[container(cpu="1", memory="1Ki")],
        resources={"requests": {"cpu": "3"}, "limits": {"memory": "8Ki", "hugepages-2Mi": "2Mi"}},
        overhead={"cpu": "50m"},
    )

    assert found == {"cpu": 3050, "memory": 1024, "hugepages-2Mi": 2 << 20}


def test_beside_a_pod_level_limit_a_resize_is_not_counted():
    status = {"containerStatuses": [running_with("5")]}

    found = request_of(status, containers=[container(cpu="1")], resources={"limits": {"memory": 9}})

    assert found == {"cpu": 1000, "memory": 9}
