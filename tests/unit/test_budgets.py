import pytest

from fleetcrew.kube import times, values
from fleetcrew.planning import budgets
from fleetcrew.planning.pools import NodePool
from tests.support.provision import pool

MONDAY = "2026-01-05T{}Z"
OFFICE_HOURS = {"nodes": "0", "schedule": "0 9 * * mon-fri", "duration": "8h"}


def allowed(*given, nodes=20, at="12:00:00"):
    read = values.convert(pool(disruption={"budgets": list(given)}), NodePool)
    return budgets.allowed(read, "Empty", nodes, times.parse(MONDAY.format(at)))


@pytest.mark.parametrize(
    ("size", "nodes", "expected"),
    [("0", 7, 0), ("3", 7, 3), (3, 7, 3), ("10%", 20, 2), ("10%", 21, 3), ("0%", 7, 0)],
)
def test_a_budget_is_a_count_or_a_percentage_rounded_up(size, nodes, expected):
    assert allowed({"nodes": size}, nodes=nodes) == expected


def test_the_strictest_budget_holds_and_none_sets_no_bound():
    assert allowed({"nodes": "5"}, {}, {"nodes": "50%"}) == 2
    assert allowed() > 10**6


def test_a_budget_for_other_reasons_does_not_apply():
    assert allowed({"nodes": "0", "reasons": ["Drifted", "Underutilized"]}, {"nodes": "4"}) == 4
    assert allowed({"nodes": "0", "reasons": ["Drifted", "Empty"]}, {"nodes": "4"}) == 0


@pytest.mark.parametrize(
    ("at", "expected"), [("08:59:59", 4), ("09:00:00", 0), ("16:59:59", 0), ("17:00:00", 4)]
)
def test_a_scheduled_budget_holds_for_its_duration_in_utc(at, expected):
    assert allowed(OFFICE_HOURS, {"nodes": "4"}, at=at) == expected


def test_a_window_may_be_named_and_reach_into_the_next_day():
    from_sunday = {"nodes": "1", "schedule": "@weekly", "duration": "30h"}
    assert [allowed(from_sunday, {"nodes": 4}, at=at) for at in ("05:00:00", "07:00:00")] == [1, 4]


@pytest.mark.parametrize(
    "budget",
    [
        {"nodes": "some"},
        {"nodes": -1},
        {"nodes": "1.5%"},
        {"schedule": "@daily"},
        {"duration": "1h"},
        {"schedule": "at noon", "duration": "1h"},
        {"schedule": "@daily", "duration": "a while"},
        {"schedule": "@daily", "duration": "99999999999999999999h"},
    ],
)
def test_a_budget_that_cannot_be_read_allows_nothing(budget, caplog):
    assert allowed({"nodes": "5"} | budget) == 0
    assert "budget_unreadable" in caplog.text
