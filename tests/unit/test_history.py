import json

import msgspec

from fleetcrew.jobs.status.history import Finding, History, Thresholds
from fleetcrew.jobs.status.result import NodeSummary, StatusResult
from tests.support import format_one

UP = Finding(True, "ClusterReady", "")
DOWN = Finding(False, "ClusterNotReachable", "")
THRESHOLDS = Thresholds(failure_seconds=20, success_seconds=10)


def observed(*observations):
    history = History()
    for second, finding in observations:
        history = history.after_probe(finding, second, THRESHOLDS)
    return history


def ready(history):
    return history.result().conditions[0]


def test_ready_flips_only_after_an_unbroken_threshold():
    timeline = list(
        zip(range(0, 99, 10), [UP, DOWN, DOWN, UP, DOWN, DOWN, DOWN, UP, UP], strict=False)
    )

    reported = [observed(*timeline[:n]).is_reported_ready for n in range(1, len(timeline) + 1)]

    assert reported == [True] * 6 + [False, False, True]


def test_a_new_reason_shows_at_once_and_leaves_the_transition_time():
    condition = ready(observed((60, DOWN), (61, Finding(False, "ClusterNotReady", ""))))

    assert condition.reason == "ClusterNotReady"
    assert condition.last_transition_time == "1970-01-01T00:01:00Z"


def test_an_older_observation_or_collection_changes_nothing():
    history = observed((50, UP)).after_collection(StatusResult(kubernetes_version="new"), 50)

    assert history.after_probe(DOWN, 40, THRESHOLDS) == history
    assert history.after_collection(StatusResult(kubernetes_version="old"), 40) == history


def test_what_was_not_collected_keeps_its_last_value():
    first = StatusResult(kubernetes_version="v1", node_summary=NodeSummary(1, 1))
    history = observed((1, UP)).after_collection(first, 1)

    result = history.after_collection(StatusResult(node_summary=NodeSummary(2, 2)), 2).result()

    assert (result.kubernetes_version, result.node_summary) == ("v1", NodeSummary(2, 2))


def test_a_history_is_stored_as_the_first_release_stored_it():
    keys = format_one.read("redis.json")["keys"]

    for cluster in ("east", "saved"):
        stored = keys[f"fleetcrew:status:{cluster}"]["value"]
        written = msgspec.json.encode(msgspec.json.decode(stored, type=History))
        assert json.loads(written) == json.loads(stored)
