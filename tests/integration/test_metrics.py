"""The gateway's cluster gauges and our alert rules, judged by Prometheus's own tool."""

import json
import re
import subprocess
from typing import NamedTuple

import msgspec
import pytest
import yaml

from fleetcrew.jobs.drill.result import DrillResult
from fleetcrew.stack.supervisor import free_port
from fleetcrew.state import drills
from tests.support import hot_node
from tests.support.kube import write_kubeconfig
from tests.support.processes import ROOT
from tests.support.service import Service

RULE_FILE = ROOT / "config/prometheus-fleetcrew-rules.yaml"
RULES = [
    rule for group in yaml.safe_load(RULE_FILE.read_text())["groups"] for rule in group["rules"]
]
GIB = 1 << 30


def promtool(*arguments, stdin=None):
    command = [hot_node.program("promtool"), *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def node(name, ready, **allocatable):
    status = {"allocatable": allocatable, "conditions": [{"type": "Ready", "status": ready}]}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status}


def pod(name, node_name, **requests):
    container = {"name": "main", "resources": {"requests": requests}}
    spec = {"nodeName": node_name, "containers": [container]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


@pytest.fixture(scope="module")
def service(tmp_path_factory, kube):
    folder = tmp_path_factory.mktemp("metrics")
    items = [
        node("large", "True", cpu="7500m", memory="40Gi", pods="10", **{"example.com/gpu": "2"}),
        node("full", "False", cpu="1", memory="1Gi", pods="0"),
        pod("bound", "large", cpu="250m", memory="1Gi"),
        pod("waiting", "", cpu="12"),
    ]
    (folder / "saved.json").write_text(json.dumps({"kind": "List", "items": items}))
    write_kubeconfig(folder / "dead.json", f"https://127.0.0.1:{free_port()}", {"token": "any"})
    (folder / "narrow.token").write_text("narrow")
    clusters = [
        {"name": "saved", "snapshot": "saved.json"},
        {"name": "empty", "kubeconfig": str(kube.admin_kubeconfig)},
        {"name": "dead", "kubeconfig": "dead.json"},
        {"name": "priced", "snapshot": "saved.json"},
        {"name": "unseen", "snapshot": "saved.json"},
    ]
    narrow = {"name": "n", "tokenFile": "narrow.token", "scopes": ["plan"], "clusters": ["dead"]}
    # It selects no cluster, so that only a test gives it a result.
    nowhere = {"matchLabels": {"drilled": "yes"}}
    drill = {"name": "weekly", "job": "drill", "everySeconds": 604800, "clusterSelector": nowhere}
    with Service(
        folder, clusters=clusters, tokens=[narrow], schedules=[drill], workerConcurrency=1
    ) as service:
        service.start_gateway()
        service.start_worker()
        for name in ("saved", "empty", "dead"):
            service.client.run("status", {"cluster": name})
        yield service


def gauges(service, cluster):
    """A cluster's samples, each named as `metric` or `metric:value of its other label`."""
    found = {}
    for series, value in service.metrics().items():
        labels = dict(re.findall(r'(\w+)="(.*?)"', series))
        if labels.pop("cluster", None) == cluster:
            name = series.partition("{")[0].removeprefix("fleetcrew_cluster_")
            found[":".join([name, *labels.values()])] = value
    return found


NOT_PAUSED = {f"writes_paused:{action}": 0 for action in ("evict", "launch", "bind", "drain")}


def test_a_clusters_numbers_are_in_base_units(service):
    found = gauges(service, "saved")
    sums = {
        "cpu": (8.5, 0.25, 12),
        "memory": (41 * GIB, GIB, 0),
        "pods": (10, 1, 1),
        "example.com/gpu": (2, 0, 0),
    }

    assert found.pop("data_age_seconds") >= 0
    assert found == {
        "has_data": 1,
        "nodes": 2,
        "ready_nodes": 1,
        **{f"grade_nodes:{grade}": 0 for grade in range(9)},
        "grade_nodes:3": 1,
        "grade_nodes:none": 1,
        **{
            f"{name}:{resource}": amount
            for resource, amounts in sums.items()
            for name, amount in zip(
                ("allocatable", "allocated", "allocating"), amounts, strict=True
            )
        },
        **NOT_PAUSED,
    }


def test_only_a_cluster_that_was_counted_has_zeros(service):
    empty = gauges(service, "empty")

    assert (empty["has_data"], empty["ready"], empty["nodes"]) == (1, 1, 0)
    assert gauges(service, "dead") == {"has_data": 0, "ready": 0, **NOT_PAUSED}
    assert gauges(service, "unseen") == {"has_data": 0, **NOT_PAUSED}


def test_the_age_is_that_of_the_numbers_and_not_of_the_last_probe(service):
    key = "fleetcrew:status:empty"
    history = json.loads(service.redis.client.get(key))
    history["collectedAt"] -= 5000
    service.redis.client.set(key, json.dumps(history), keepttl=True)

    assert 5000 <= gauges(service, "empty")["data_age_seconds"] < 6000


def test_a_pause_shows_on_each_cluster_that_it_stops(service):
    def paused(cluster):
        found = gauges(service, cluster)
        return {name.partition(":")[2] for name in NOT_PAUSED if found[name]}

    pauses = ("/v1/pause?action=launch", "/v1/pause/dead?action=evict")
    for path in pauses:
        service.http("PUT", path)
    during = paused("dead"), paused("unseen")
    for path in pauses:
        service.http("DELETE", path)

    assert during == ({"launch", "evict"}, {"launch"})
    assert paused("dead") == set()


def test_prices_are_those_of_the_latest_usage_job_about_the_whole_cluster(service):
    whole = service.client.run("usage", {"cluster": "priced", "by": "node"})
    service.client.run("usage", {"cluster": "priced", "namespace": "default"})

    found = gauges(service, "priced")

    assert found["hourly_price:USD:rates"] == whole["hourlyPrice"] == 0.4451
    assert found["idle_hourly_price:USD:rates"] == whole["idlePrice"] == 0.43275
    assert found["price_age_seconds"] >= 0
    assert service.redis.client.ttl("fleetcrew:cost:priced") > 0


def test_a_limited_token_sees_only_its_clusters(service):
    text = service.http("GET", "/metrics", token="narrow").data.decode()

    assert set(re.findall(r'cluster="(.*?)"', text)) == {"dead"}


def test_promtool_accepts_the_metrics_and_the_rules(service):
    promtool("check", "metrics", stdin=service.http("GET", "/metrics").data.decode())

    assert f"{len(RULES)} rules found" in promtool("check", "rules", RULE_FILE)


def test_every_metric_that_the_rules_or_their_cases_name_is_served(service):
    def shape(series):
        return series.partition("{")[0], frozenset(re.findall(r'(\w+)="', series))

    service.redis.client.set("fleetcrew:mirror:empty:lease", "a watcher", ex=60)
    drilled = service.client.run("drill", {"cluster": "saved", "each": "node"})
    drills.remember(service.redis.client, "saved", "weekly", msgspec.convert(drilled, DrillResult))
    served = set(map(shape, service.metrics()))
    service.redis.client.delete("fleetcrew:mirror:empty:lease", "fleetcrew:drills:saved")
    named = {name for rule in RULES for name in re.findall(r"(?<!:)\bfleetcrew_\w+", rule["expr"])}
    given = {shape(series) for case in CASES.values() for series in case.series}

    assert given <= served
    assert named == {name for name, _ in given}


def test_the_manual_lists_exactly_the_metrics_and_alerts(service):
    manual = (ROOT / "docs/tasks/monitoring.md").read_text()
    served = re.findall(r"^# TYPE (\w+)", service.http("GET", "/metrics").data.decode(), re.M)
    alerts = [rule["alert"] for rule in RULES if "alert" in rule]

    assert set(re.findall(r"^\| `([fF]leetcrew\w+)`", manual, re.M)) == {*served, *alerts}


class Case(NamedTuple):
    series: dict
    """Samples a minute apart, in promtool's notation. Two gateways report each."""
    firing: dict
    """By minute, every alert that fires then, with the label that says what it is about."""


def queue(metric, name):
    return f'fleetcrew_queue_{metric}{{queue="{name}"}}'


def jobs(outcome, kind="evict"):
    return f'fleetcrew_jobs_total{{kind="{kind}",outcome="{outcome}"}}'


def cluster(metric, name):
    return f'fleetcrew_cluster_{metric}{{cluster="{name}"}}'


def drill(name):
    return f'fleetcrew_cluster_drill_verdict{{cluster="{name}",schedule="zones"}}'


AGE = "oldest_job_age_seconds"
UP = {queue("length", "status"): "0x300", jobs("succeeded"): "0+50x300"}
CASES = {
    "down, after a gap that is too short": Case(
        {queue("length", "status"): "0 0 stale _ 0 0 stale"}, {3: [], 5: [], 9: ["Down"]}
    ),
    "stuck": Case(
        UP | {queue(AGE, "evict"): "0+60x20 0x9", queue(AGE, "hints"): "590x30"},
        {15: [], 16: ["QueueStuck evict"], 21: []},
    ),
    "calls stuck": Case(UP | {queue(AGE, "calls"): "7x4 900x10"}, {6: [], 7: ["CallsStuck calls"]}),
    "long": Case(
        UP | {queue("length", "evict"): "1001x30", queue("length", "hints"): "900x30"},
        {14: [], 15: ["QueueLong evict"]},
    ),
    "the first failure and a later one": Case(
        UP | {jobs("WorkerLost"): "_x20 1x19 2x30", jobs("InvalidRequest"): "0+9x70"},
        {19: [], 20: ["JobsLost evict"], 35: [], 40: ["JobsLost evict"], 55: []},
    ),
    "old failures, then a new one after Redis lost its data": Case(
        UP | {jobs("Internal"): "7x20 stale 1x30"},
        {1: [], 20: [], 22: ["JobsCrashed evict"], 40: []},
    ),
    "timeouts, counted once": Case(
        UP | {jobs("Timeout"): "_x20 2x4 3x30"}, {24: [], 25: ["JobsTimingOut evict"], 36: []}
    ),
    "not ready, which explains old and missing numbers": Case(
        UP
        | {cluster("ready", "east"): "1 0x30", cluster("data_age_seconds", "east"): "0+60x30"}
        | {cluster("ready", "west"): "0x30", cluster("has_data", "west"): "0x30"}
        | {cluster("ready", "flaky"): "1 0 0 0 1x30", cluster("has_data", "flaky"): "1x30"},
        {4: [], 5: ["ClusterNotReady west"], 30: ["ClusterNotReady east", "ClusterNotReady west"]},
    ),
    "stale": Case(
        UP
        | {cluster("ready", "east"): "1x30", cluster("data_age_seconds", "east"): "0+60x30"}
        | {cluster("data_age_seconds", "west"): "400x30"},
        {15: [], 16: ["ClusterDataStale east"]},
    ),
    "never observed": Case(
        UP | {cluster("has_data", "east"): "0x30", cluster("has_data", "west"): "0x5 1x30"},
        {14: [], 15: ["ClusterDataMissing east"]},
    ),
    "a stale mirror, unless the cluster is down": Case(
        UP
        | {cluster("mirror_fresh", "east"): "1 0x30", cluster("mirror_fresh", "west"): "0x8 1x30"}
        | {cluster("mirror_fresh", "down"): "0x30", cluster("ready", "down"): "0x30"},
        {10: ["ClusterNotReady down"], 11: ["ClusterNotReady down", "MirrorStale east"]},
    ),
    "a drill finds an outage": Case(
        UP | {drill("east"): "2 3x30", drill("west"): "2x30"},
        {15: [], 16: ["DrillFindsOutage east"]},
    ),
    "left paused": Case(
        UP
        | {'fleetcrew_cluster_writes_paused{action="bind",cluster="east"}': "1x250 0"}
        | {'fleetcrew_cluster_writes_paused{action="evict",cluster="east"}': "0x260"},
        {239: [], 240: ["WritesLeftPaused east"], 251: []},
    ),
}


def expected_sample(alert):
    name, _, subject = alert.partition(" ")
    about = f',subject="{subject}"' if subject else ""
    return {"labels": f'{{alertname="Fleetcrew{name}"{about}}}', "value": 1}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_alerts_fire_when_they_should_and_only_then(case, tmp_path):
    firing = (
        "count by (alertname, subject) "
        '(label_join(ALERTS{alertstate="firing"}, "subject", "", "queue", "kind", "cluster"))'
    )
    test = {
        "interval": "1m",
        "input_series": [
            {"series": series.replace("}", f',instance="{gateway}"}}'), "values": values}
            for series, values in case.series.items()
            for gateway in ("a", "b")
        ],
        "promql_expr_test": [
            {"expr": firing, "eval_time": f"{minute}m", "exp_samples": [*map(expected_sample, due)]}
            for minute, due in case.firing.items()
        ],
    }
    suite = {"rule_files": [str(RULE_FILE)], "tests": [test]}
    (tmp_path / "test.json").write_text(json.dumps(suite))

    assert "SUCCESS" in promtool("test", "rules", tmp_path / "test.json")


def test_every_alert_has_a_case_in_which_it_fires():
    due = [alert for case in CASES.values() for alerts in case.firing.values() for alert in alerts]

    assert {f"Fleetcrew{alert.split()[0]}" for alert in due} == {
        rule["alert"] for rule in RULES if "alert" in rule
    }
