from hypothesis import given
from hypothesis import strategies as st

from fleetcrew.kube.selector_index import SelectorIndex
from fleetcrew.kube.selectors import LabelSelector, Requirement
from fleetcrew.model.snapshot import Snapshot
from fleetcrew.model.view import ClusterView
from tests.support.objects import node, pod


def view_of(*objects):
    return ClusterView.read(Snapshot(objects))


def test_replicas_share_a_template_whatever_their_nodes_and_volume_names():
    def replica(name, on, cpu="1"):
        return pod(
            name, on, spec={"volumes": [{"name": f"token-{name}", "projected": {}}]}, cpu=cpu
        )

    a, b, c = view_of(replica("a", "x"), replica("b", "y"), replica("c", "x", cpu="2")).pods

    assert a.template is b.template is not c.template


def test_without_a_node_its_pods_are_pending_and_its_daemons_gone():
    daemon = pod("agent", "a")
    daemon["metadata"]["ownerReferences"] = [{"kind": "DaemonSet", "name": "agent"}]
    whole = view_of(node("a"), node("b"), daemon, pod("moved", "a"), pod("stays", "b"))

    left = whole.without({"a"})

    assert [each.name for each in left.nodes] == ["b"]
    assert [(p.name, p.node, p.awaits_node) for p in left.pods] == [
        ("moved", "", True),
        ("stays", "b", False),
    ]
    assert [each.node for each in whole.pods] == ["a", "a", "b"]


words = st.sampled_from("abc")
labels = st.dictionaries(words, words)
operators = st.sampled_from(["In", "NotIn", "Exists", "DoesNotExist"])
expressions = st.builds(Requirement, words, operators, st.lists(words, max_size=3).map(tuple))
selectors = st.builds(LabelSelector, labels, st.lists(expressions, max_size=2).map(tuple))


@given(st.lists(st.tuples(st.none() | words, selectors)), words, labels)
def test_the_index_finds_what_trying_every_selector_finds(entries, namespace, own):
    index = SelectorIndex((scope, selector, n) for n, (scope, selector) in enumerate(entries))

    assert sorted(index.matching(namespace, own)) == [
        n
        for n, (scope, selector) in enumerate(entries)
        if scope in (None, namespace) and selector.matches(own)
    ]
