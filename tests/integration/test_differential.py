"""`fit`, `provision` and `check` against the real admission, controllers and scheduler.

`make differential` runs more seeds. `make differential SEEDS=7` repeats one.
"""

import json
import os
from collections import Counter

import pytest

import fleetcrew
from tests.support import processes
from tests.support.differential import draw, mutants, pending, plans, releases, rollouts, run

TRIALS = int(os.environ.get("DIFFERENTIAL_TRIALS", draw.FULL_DRAW))
PENDING_SETS = 12

# The waits inside have shorter deadlines, and say what they were waiting for.
pytestmark = [pytest.mark.timeout(900), pytest.mark.parametrize("seed", draw.SEEDS)]


def test_fit_counts_the_replicas_that_really_run(plane, seed):
    run.build(plane, trials := draw.trials(seed, TRIALS))
    snapshot = json.loads(processes.fleetcrew("snapshot", "--cluster", "live").stdout)

    outcomes = run.run(plane, trials, "live")

    if wrong := [f"seed {seed}, {outcome}" for outcome in outcomes if not outcome.agrees]:
        pytest.fail("\n".join([f"{len(wrong)} of {TRIALS} disagree", *wrong]), pytrace=False)
    if TRIALS >= draw.FULL_DRAW:
        draws = Counter(name for trial in trials for name in trial.features)
        assert [feature.name for feature in draw.FEATURES if draws[feature.name] < 2] == []
        assert sum(0 < outcome.running < outcome.replicas for outcome in outcomes) > 0.6 * TRIALS
        assert mutants.unnoticed(snapshot, outcomes) == []


def test_the_scheduler_binds_each_pod_where_provision_plans_it(plane, seed):
    """Each pod gets a toleration for a taint that only its planned node has.

    So the scheduler has no choice of node, and still applies all its filters. The pods for existing
    nodes go first. Then the new nodes are created, their DaemonSet pods land, and the rest follow.
    """
    plane.kube.define("karpenter.sh/v1", "NodePool", namespaced=False)
    plans.build(plane, pending.sets(seed, PENDING_SETS))
    plan = fleetcrew.run("provision", {"cluster": "live", "instanceTypes": pending.CATALOG})

    unbound = plans.carry_out(plane, plan)

    if unbound:
        pytest.fail("\n".join([f"seed {seed}: not bound as planned", *unbound]), pytrace=False)
    assert plan["unschedulable"] == [], "the pools have no limits, and every pod suits some type"
    assert plan["existingNodes"]
    assert len(plan["nodes"]) > PENDING_SETS


def test_a_release_that_check_passes_runs_and_a_predicted_stall_is_real(plane, seed):
    rollouts.build(plane, drawn := releases.draw(seed, releases.FULL_DRAW))

    installs = rollouts.roll_out(plane, drawn, 0)
    again = {each.release: rollouts.ask(each.release, 0) for each in installs if each.runs}
    upgrades = rollouts.roll_out(plane, drawn, 1)

    outcomes = installs + upgrades
    wrong = [str(each) for each in outcomes if not each.agrees]
    wrong += [f"unchanged {r}: {a}" for r, a in again.items() if not rollouts.needs_nothing(a)]
    tally = Counter(label for each in outcomes for label in each.labels())
    print(f"seed {seed}: {len(again)} unchanged,", dict(sorted(tally.items())))
    if wrong:
        pytest.fail("\n".join([f"seed {seed}: {len(wrong)} disagree", *wrong]), pytrace=False)
    assert len(again) >= 15
    assert sum(each.is_promised for each in installs) >= 12
    assert sum(each.is_promised for each in upgrades) >= 8
    assert min(tally["NeedsNodes"], tally["DoesNotRun"], tally["stall"]) >= 3
