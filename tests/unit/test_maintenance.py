from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetcrew import JobError, validation
from fleetcrew.kube import times
from fleetcrew.settings import Cluster
from fleetcrew.state import pauses

NIGHTS = {"actions": ["evict"], "schedule": "0 22 * * *", "duration": "8h"}


def cluster(*changes):
    windows = [NIGHTS | {"timeZone": "Europe/Berlin"} | each for each in changes]
    return validation.parse(Cluster, {"name": "east", "maintenanceWindows": windows})


def standing(windowed, moment):
    found = pauses.window(windowed, "evict", times.parse(f"2026-{moment}:00Z"))
    word, at = ("opens", found.until) if hasattr(found, "by") else ("closes", times.rfc3339(found))
    return f"{word} {at[5:16]}"


@pytest.mark.parametrize(
    ("schedule", "duration", "now", "expected"),
    [
        ("0 22 * * fri", "8h", "01-09T20:59", "opens 01-09T21:00"),
        ("0 22 * * fri", "8h", "01-09T21:00", "closes 01-10T05:00"),
        ("0 22 * * fri", "8h", "01-10T04:59", "closes 01-10T05:00"),
        ("0 22 * * fri", "8h", "01-10T05:00", "opens 01-16T21:00"),
        ("0 22 * * *", "8h", "03-29T04:30", "closes 03-29T05:00"),
        ("0 22 * * *", "8h", "03-29T05:00", "opens 03-29T20:00"),
        ("30 2 * * *", "10m", "03-29T01:10", "opens 03-29T01:30"),
        ("30 2 * * *", "10m", "03-29T01:35", "closes 03-29T01:40"),
        ("30 2 * * *", "10m", "10-25T00:35", "closes 10-25T00:40"),
        ("30 2 * * *", "10m", "10-25T01:35", "opens 10-26T01:30"),
    ],
)
def test_a_window_passes_midnight_and_changes_of_the_clocks(schedule, duration, now, expected):
    assert standing(cluster({"schedule": schedule, "duration": duration}), now) == expected


def test_any_window_of_the_action_opens_it_and_no_other_does():
    noon = {"schedule": "0 12 * * *", "duration": "1h"}
    windowed = cluster({}, noon, {"actions": ["launch"], "duration": "24h"})

    assert standing(windowed, "01-09T11:30") == "closes 01-09T12:00"
    assert standing(windowed, "01-09T08:00") == "opens 01-09T11:00"


@given(
    st.sampled_from(["America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"]),
    st.integers(1_770_000_000, 1_800_000_000),
)
def test_office_hours_are_those_of_the_wall_clock(zone, now):
    windowed = cluster({"schedule": "0 9 * * *", "timeZone": zone})
    hour = datetime.fromtimestamp(now, UTC).astimezone(ZoneInfo(zone)).hour

    assert isinstance(pauses.window(windowed, "evict", now), float) == (9 <= hour < 17)


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("timeZone", "Europe/Berlinn", "did you mean 'Europe/Berlin'"),
        *(("timeZone", zone, "IANA") for zone in ("Europe", "", "../x", "+02:00")),
        *(("schedule", s, "cron") for s in ("0 0 30 2 *", "* * * * * *", "R 2 * * *", "", "@x")),
        *(("duration", text, "such as 2h") for text in ("0s", "2d", "-1h", "9999h")),
        ("actions", [], "actions"),
    ],
)
def test_a_wrong_window_is_refused_by_name(key, value, words):
    with pytest.raises(JobError, match=rf"maintenanceWindows\[0\].{key}") as raised:
        cluster({key: value})

    assert words in raised.value.message
