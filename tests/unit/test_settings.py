import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fleetcrew
from fleetcrew.clusters import kubeconfig
from fleetcrew.clusters.fleet import Fleet
from fleetcrew.runs import configured
from fleetcrew.settings import Settings
from tests.support.objects import node, split_at
from tests.support.processes import ROOT


@pytest.fixture
def load(tmp_path):
    def load(text, **environment):
        (tmp_path / "settings.yaml").write_text(text)
        return configured.load(tmp_path / "settings.yaml", environment)

    return load


def test_paths_are_relative_to_the_file_and_variables_win(load, tmp_path):
    settings = load(
        "clusters: [{name: east, snapshot: east.json}]\nmaxWaitingJobs: 5\nleaseSeconds: 4",
        FLEETCREW_MAX_WAITING_JOBS="7",
        FLEETCREW_ADMIN_TOKEN="012345",
        FLEETCREW_SCHEDULES="[]",
        FLEETCREW_PORT="tcp://192.0.2.1:8080",
    )

    assert settings.clusters[0].snapshot == tmp_path / "east.json"
    assert (settings.max_waiting_jobs, settings.lease_seconds, settings.schedules) == (7, 4, [])
    assert settings.admin_token.get_secret_value() == "012345"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cluster: []", "unknown key 'cluster'; did you mean 'clusters'"),
        ("clusters: [{name: a, kubeConfig: x}]", r"clusters\[0\]: .*did you mean 'kubeconfig'"),
        ("clusters: [{name: East}]", "not a DNS label"),
        ("clusters: [{name: a}, {name: a}]", "'a' occurs 2 times"),
        ("clusters: [{name: a, context: b, snapshot: c}]", "only one of"),
        (
            "clusters: [{name: a, defaults: {status: {models: []}}}]",
            "defaults: status: unknown key",
        ),
        ("tokens: [{name: a, tokenFile: t, scopes: [read]}]", r"scopes\[0\]: expected 'trigger'"),
        ("schedules: [{name: a, job: stat, everySeconds: 5}]", "did you mean 'status'"),
        ("maxNesting: many", "maxNesting: expected a valid integer"),
        ("- a", "must be a mapping"),
    ],
)
def test_a_mistake_stops_the_start_and_is_named(load, text, message):
    with pytest.raises(fleetcrew.JobError, match=message):
        load(text)


@pytest.mark.parametrize(
    "url",
    [
        "http://:hunter2@host",
        "redis://:hunter2/x@host",
        "rediss://:hunter2@host?ssl_cert_reqs=none",
    ],
)
def test_a_bad_redis_url_is_refused_without_showing_it(load, url):
    with pytest.raises(fleetcrew.JobError, match="FLEETCREW_REDIS_URL") as refusal:
        load("", FLEETCREW_REDIS_URL=url)

    assert "hunter2" not in str(refusal.value)


def test_defaults_need_not_be_a_whole_request_and_a_secret_is_never_quoted(load):
    assert load(
        "clusters: [{name: a, defaults: {interpret: {now: 2026-01-05T09:30:00Z}}}]"
    ).clusters
    with pytest.raises(fleetcrew.JobError, match=r"adminToken: expected text; put it in quotes$"):
        load("adminToken: 123456")


def test_a_clusters_defaults_fill_in_what_a_request_leaves_out(tmp_path, monkeypatch):
    (tmp_path / "a.json").write_text(json.dumps(node("a")))
    cluster = {
        "name": "a",
        "snapshot": "a.json",
        "defaults": {"status": {"resourceModels": split_at(2, 5)}},
    }
    (tmp_path / "settings.json").write_text(json.dumps({"clusters": [cluster]}))
    monkeypatch.setenv("FLEETCREW_CONFIG", str(tmp_path / "settings.json"))

    def top_grade(**fields):
        result = fleetcrew.run("status", {"cluster": "a", **fields})
        return result["resourceSummary"]["allocatableModelings"][-1]["grade"]

    assert (top_grade(), top_grade(resourceModels=split_at(2, 7))) == (5, 7)


def test_without_clusters_the_fleet_is_every_context_of_every_kubeconfig(
    tmp_path, monkeypatch, load
):
    (tmp_path / "a").write_text("current-context: lab\ncontexts: [{name: lab}]", "utf-16")
    arn = "arn:aws:eks:eu-west-1:000000000000:cluster/Shop"
    (tmp_path / "b").write_text(f"current-context: other\ncontexts: [{{name: '{arn}'}}]")
    monkeypatch.setenv("KUBECONFIG", ":".join(str(tmp_path / name) for name in ("a", "gone", "b")))

    lab, shop = (cluster.name for cluster in Fleet.of(load("")))

    assert lab == kubeconfig.contexts(None).current == "lab"
    assert re.fullmatch("shop-[0-9a-f]{6}", shop)


@given(st.lists(st.text(max_size=90), unique=True))
def test_every_context_gets_a_dns_label_of_its_own(contexts):
    names = {kubeconfig.cluster_name(context) for context in contexts}

    assert len(names) == len(contexts)
    assert all(re.fullmatch("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name) for name in names)


def test_the_docs_list_every_key():
    page = (ROOT / "docs/reference/settings.md").read_text()

    assert [key for key in Settings.known_keys() if f"`{key}`" not in page] == []
