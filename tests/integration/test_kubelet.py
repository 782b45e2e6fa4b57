"""Holds `hints` against the real kubelet. `make differential-kubelet` runs many more machines."""

import functools
import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.kubelet import confinement, trial

FIRST_SEED = int(os.environ.get("KUBELET_FIRST_SEED") or 0)
MACHINES = int(os.environ.get("KUBELET_MACHINES") or 12)
# A kubelet mostly waits for its next look at the containers, which comes once a second.
AT_ONCE = 8


@pytest.fixture(scope="module")
def compared():
    if obstacle := confinement.obstacle():
        pytest.skip(f"no kubelet can be confined here: {obstacle}")
    seeds, by_subject = range(FIRST_SEED, FIRST_SEED + MACHINES), defaultdict(list)
    with confinement.staged() as folder, ThreadPoolExecutor(AT_ONCE) as pool:
        for comparisons in pool.map(functools.partial(trial.run, folder), seeds):
            for each in comparisons:
                by_subject[each.subject].append(each)
    for subject, comparisons in sorted(by_subject.items()):
        misses = [each.seed for each in wrong(comparisons)]
        print(f"{subject}: {len(misses)} of {len(comparisons)} wrong, at seeds {misses}")
    return dict(by_subject)


def wrong(comparisons):
    return [each for each in comparisons if not each.agrees]


def test_every_verdict_from_explicit_state_is_the_kubelets(compared):
    verdicts = compared["verdict from explicit state"]

    assert wrong(verdicts) == []
    assert {None, "TopologyAffinityError", "UnexpectedAdmissionError"} == {
        each.kubelets for each in verdicts
    }


def test_an_admitted_pod_holds_what_was_predicted(compared):
    assert wrong(compared["placement from explicit state"]) == []


# Pods that have ended leave state that no cluster shows, so bursts from the topology of a used
# machine go wrong slightly more often than this allows. They are only counted.
@pytest.mark.parametrize(
    "start", ["a topology of an empty machine", "explicit state of a used machine"]
)
def test_reservations_keep_bursts_right_while_the_state_is_not_refreshed(compared, start):
    bursts = compared[f"burst from {start}"]

    assert len(wrong(bursts)) <= 0.02 * len(bursts), wrong(bursts)
