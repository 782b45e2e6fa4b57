"""The mirror's tables, after any changes, hold what a list of the same pods would give."""

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from fleetcrew.kube import values
from fleetcrew.model import packed
from fleetcrew.model.node import Node
from fleetcrew.model.pod_reader import PodObject, PodReader
from fleetcrew.model.view import ClusterView
from tests.support import objects
from tests.support.launching import UNSCHEDULABLE


@st.composite
def pods(draw):
    cpu, node = draw(st.sampled_from(["0", "1", "250m"])), draw(st.sampled_from([None, "a", "b"]))
    pod = objects.pod(draw(st.sampled_from("pqrs")), node, draw(st.sampled_from("xy")), cpu=cpu)
    pod["metadata"]["labels"] = draw(st.dictionaries(st.just("app"), st.text(max_size=2)))
    pod["metadata"]["annotations"] = draw(st.dictionaries(st.just("note"), st.text(max_size=2)))
    pod["status"] = {
        "phase": draw(st.sampled_from(["Pending", "Running", "Running", "Failed"])),
        "conditions": draw(st.sampled_from([[], [UNSCHEDULABLE]])),
    }
    return values.convert(pod, PodObject)


def described(pod):
    fields = msgspec.structs.asdict(pod)
    return fields | {"template": vars(pod.template)}


def publish(copy, stored):
    for table, rows in copy.take_changes().items():
        merged = stored[table] | {name.encode(): row for name, row in rows.items()}
        stored[table] = {name: row for name, row in merged.items() if row is not None}


@given(st.lists(st.tuples(pods(), st.booleans(), st.booleans()), max_size=25))
def test_any_changes_leave_the_pods_their_sums_and_no_unused_template(changes):
    copy, present = packed.PodCopy(), {}
    stored = {table: {} for table in copy.tables}
    for pod, is_removed, is_published in changes:
        (copy.remove if is_removed else copy.put)(pod)
        present[pod.namespace, pod.name] = (
            None if is_removed or pod.status.phase == "Failed" else pod
        )
        if is_published:
            publish(copy, stored)
    publish(copy, stored)

    listed = PodReader(has_scheduler=True).read_all(filter(None, map(present.get, sorted(present))))
    held = sorted(packed.pods(stored["pods"], stored["templates"]), key=lambda pod: pod.key)
    assert list(map(described, held)) == list(map(described, listed))
    assert len(stored["templates"]) == len({pod.template for pod in listed})
    assert packed.sums(stored["sums"]) == ClusterView(pods=listed).requested_by_node()


def test_a_heartbeat_is_stored_but_is_no_news():
    def node(version, cpu):
        written = objects.node("a", cpu=cpu)
        written["metadata"]["resourceVersion"] = version
        return values.convert(written, Node)

    copy = packed.NodeCopy()
    copy.put(node("1", "4"))
    copy.has_news = False

    copy.put(node("2", "4"))
    assert not copy.has_news
    assert packed.nodes(copy.take_changes()["nodes"]) == [node("2", "4")]

    copy.put(node("3", "8"))
    assert copy.has_news


def test_only_a_pod_that_turns_unschedulable_asks_for_a_node():
    def asks(**changes):
        copy.has_new_unschedulable = False
        copy.put(values.convert(objects.pod("p") | changes, PodObject))
        return copy.has_new_unschedulable

    copy, refused = packed.PodCopy(), {"conditions": [UNSCHEDULABLE]}

    assert not asks()
    assert asks(status=refused)
    assert not asks(status=refused | {"nominatedNodeName": "a"})
