import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetcrew import JobError
from fleetcrew.kube import selector_text, values
from fleetcrew.kube.selectors import LabelSelector

LABELS = {"env": "prod", "example.com/zone": "a", "empty": ""}


def selector(text):
    return values.convert(selector_text.parse(text), LabelSelector)


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("", True),
        ("env=prod", True),
        (" env == prod , !gpu ", True),
        ("env!=prod", False),
        ("tier!=db", True),
        ("example.com/zone in (a, b),env", True),
        ("env notin (dev,prod)", False),
        ("empty=", True),
        ("env=prod,env=dev", False),
        ("gpu", False),
    ],
)
def test_it_selects_as_kubectl_does(text, matches):
    assert selector(text).matches(LABELS) is matches


@pytest.mark.parametrize("text", ["env=prod,", "env prod", "env in a", "=a", "env: prod", "a=b=c"])
def test_anything_else_is_refused(text):
    with pytest.raises(JobError, match="cannot read"):
        selector(text)


@given(st.text(" ,!=()ainot", max_size=20))
def test_what_it_accepts_is_a_valid_selector(text):
    parsed = LabelSelector()
    with contextlib.suppress(JobError):
        parsed = selector(text)

    parsed.check()
    assert len(parsed.match_expressions) <= text.count(",") + 1
