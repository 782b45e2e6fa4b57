import re

import pytest
from pydantic.alias_generators import to_camel

from fleetcrew import settings, validation
from fleetcrew.errors import JobError
from fleetcrew.gateway.access import Tokens
from fleetcrew.settings import Settings, coverage, reloading, watching
from tests.support.processes import ROOT


def reloader_of(path, text):
    path.write_text(text)
    return reloading.Reloader(path, lambda: settings.load(path, {}))


def test_a_file_is_not_read_before_it_has_stood_still(tmp_path, monkeypatch):
    reloader = reloader_of(path := tmp_path / "settings", "evictionBudget: 5\npaused: true\n")
    monkeypatch.setattr(watching, "SETTLE_SECONDS", 3600)
    path.write_text("evictionBudget: 6\n")
    assert reloader.refreshed().paused

    monkeypatch.setattr(watching, "SETTLE_SECONDS", 0)
    assert reloader.refreshed().eviction_budget == 6


@pytest.mark.parametrize(
    "text", [None, "", "---\n", "paused: [", "pawsed: 1", "\0" * 9, "tlsCertFile: ~no-such-user/a"]
)
def test_a_broken_file_leaves_the_last_good_settings(tmp_path, monkeypatch, text):
    monkeypatch.setattr(watching, "SETTLE_SECONDS", 0)
    reloader = reloader_of(path := tmp_path / "settings", "paused: true")
    path.unlink() if text is None else path.write_text(text)
    assert reloader.refreshed().paused

    path.write_text("leaseSeconds: 20")
    assert (reloader.refreshed().paused, reloader.current.lease_seconds) == (False, 8)


def test_a_secret_that_cannot_be_used_opens_nothing(tmp_path):
    (tmp_path / "same").write_text("twice")
    twins = [{"name": name, "tokenFile": "same", "scopes": ["plan"]} for name in "abc"]
    given = {"tokens": twins, "grafanaHmacSecretFile": "missing"}
    tokens = Tokens(validation.parse(Settings, given, context=tmp_path))

    assert tokens.grafana_secret
    with pytest.raises(JobError, match="not known"):
        tokens.caller("twice")


def test_a_status_schedule_for_some_clusters_warns_of_the_others():
    clusters = [{"name": "east", "labels": {"env": "prod"}}, {"name": "west"}]
    often = {"name": "often", "job": "status", "everySeconds": 5}
    for_prod = often | {"clusterSelector": {"matchLabels": {"env": "prod"}}}

    def warning(**keys):
        return coverage.warning(validation.parse(Settings, {"clusters": clusters} | keys))

    assert "status for west, so" in warning(schedules=[for_prod])
    assert warning() is warning(schedules=[]) is warning(schedules=[often]) is None


def test_the_manual_lists_the_keys_that_need_a_restart():
    listed = (
        (ROOT / "docs/reference/settings.md").read_text().split("restart_needed`:")[1].split(".")[0]
    )
    assert set(re.findall(r"`(\w+)`", listed)) == set(map(to_camel, reloading.RESTART_KEYS))
