"""`drill` against the real controllers and scheduler. `make differential` runs more seeds."""

from collections import Counter

import pytest

from tests.support.differential import draw, drills

pytestmark = [pytest.mark.timeout(900), pytest.mark.parametrize("seed", draw.SEEDS)]


def test_the_pods_that_come_back_are_those_that_the_drill_said(plane, seed):
    state = drills.build(plane, drawn := drills.draw(seed, drills.FULL_DRAW))
    for each in drawn:
        each.ask(state)

    drills.lose(plane, drawn)

    whole = [each for each in drawn if each.was_whole]
    tally = Counter(each.scenario["verdict"] + " with a warning" * each.is_warned for each in whole)
    comparable = [each for each in whole if each.how != "Drain" or each.is_drained]
    equal = sum(each.came_back == each.scenario["rescheduled"] for each in comparable)
    print(f"seed {seed}: {equal} of {len(comparable)} counts equal,", dict(sorted(tally.items())))
    if wrong := [f"{fault}: {each}" for each in drawn for fault in each.faults()]:
        pytest.fail("\n".join([f"seed {seed}: {len(wrong)} disagree", *wrong]), pytrace=False)
    assert min(tally["Recovers"], tally["Degraded"]) >= 4
    assert equal >= 0.8 * len(comparable)
