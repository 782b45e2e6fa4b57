from fleetcrew.jobs.status.history import Finding, History, Thresholds

UP = Finding(True, "ClusterReady", "")
DOWN = Finding(False, "ClusterNotReachable", "")
THRESHOLDS = Thresholds(failure_seconds=20, success_seconds=10)


def observed(*observations):
    history = History()
    for second, finding in observations:
        history = history.after_probe(finding, second, THRESHOLDS)
    return history


def ready(history):
    return history.result()["conditions"][0]


def test_ready_flips_only_after_an_unbroken_threshold():
    timeline = list(
        zip(range(0, 99, 10), [UP, DOWN, DOWN, UP, DOWN, DOWN, DOWN, UP, UP], strict=False)
    )

    reported = [observed(*timeline[:n]).is_reported_ready for n in range(1, len(timeline) + 1)]

    assert reported == [True] * 6 + [False, False, True]


def test_a_new_reason_shows_at_once_and_leaves_the_transition_time():
    condition = ready(observed((60, DOWN), (61, Finding(False, "ClusterNotReady", ""))))

    assert condition["reason"] == "ClusterNotReady"
    assert condition["lastTransitionTime"] == "1970-01-01T00:01:00Z"


def test_an_older_observation_or_collection_changes_nothing():
    history = observed((50, UP)).after_collection({"kubernetesVersion": "new"}, 50)

    assert history.after_probe(DOWN, 40, THRESHOLDS) == history
    assert history.after_collection({"kubernetesVersion": "old"}, 40) == history


def test_what_was_not_collected_keeps_its_last_value():
    history = observed((1, UP)).after_collection({"kubernetesVersion": "v1", "nodeSummary": 1}, 1)

    result = history.after_collection({"nodeSummary": 2}, 2).result()

    assert (result["kubernetesVersion"], result["nodeSummary"]) == ("v1", 2)
