"""The public surface only grows, and only on purpose. See docs/reference/compatibility.md."""

import pytest

from tests.support import surface


@pytest.fixture(scope="module")
def offered(tmp_path_factory):
    return surface.offered(tmp_path_factory.mktemp("surface"))


def refuse(facts, complaint):
    if facts:
        pytest.fail("\n  ".join([complaint, *sorted(facts)]), pytrace=False)


def test_all_that_was_promised_is_still_offered(offered):
    refuse(
        surface.pinned() - offered,
        "The promise that programs keep working in every later release is broken. "
        "Restore what was removed or changed:",
    )


def test_all_that_is_offered_is_pinned(offered):
    refuse(
        offered - surface.pinned(),
        "This is new in the public surface, and becomes permanent once it is released. "
        f"If that is meant, pin it with `{surface.PIN_COMMAND}`:",
    )
