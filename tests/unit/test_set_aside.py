import pytest

from fleetcrew.jobs.launching.set_aside import REMEMBERED_SECONDS, Strike, struck

CERTAIN = Strike("offering", "m a spot", "a create failed")
UNLUCKY = CERTAIN._replace(is_certain=False)


@pytest.mark.parametrize(
    ("strike", "expected"),
    [
        (CERTAIN, [180, 360, 720, 1440, 2880, 3600, 3600]),
        (UNLUCKY, [0, 180, 360, 720, 1440, 2880, 3600]),
    ],
)
def test_the_delay_doubles_up_to_an_hour(strike, expected):
    aside, now, delays = None, 0, []
    for _ in expected:
        aside = struck(aside, strike, planned_at=now, now=now + 1)
        delays.append(aside.until - aside.since)
        now = aside.until + 1
    assert delays == expected


@pytest.mark.parametrize("strike", [CERTAIN, UNLUCKY])
def test_the_failures_of_one_order_are_one_strike(strike):
    first = struck(None, strike, planned_at=0, now=10)
    assert struck(first, strike, planned_at=0, now=11) == first


def test_old_strikes_are_forgotten():
    second = struck(struck(None, CERTAIN, 0, 1), CERTAIN, 200, 201)
    later = second.since + REMEMBERED_SECONDS
    assert struck(second, CERTAIN, later, later).until == later + 180
