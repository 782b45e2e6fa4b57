"""Jobs give the same answers from the mirror as from a list, whatever befalls the watcher."""

import os
import signal
import time

import pytest
import redis

from fleetcrew import settings
from fleetcrew.kube import times
from fleetcrew.model import packed
from fleetcrew.runs import in_process
from fleetcrew.runs.context import Context
from fleetcrew.state.mirror import tables
from tests.support import churn, numa, objects
from tests.support.kube import write_kubeconfig
from tests.support.provision import ZONE, instance_type, pool
from tests.support.service import Service
from tests.support.tcp_proxy import TcpProxy
from tests.support.waiting import until

SEED = int(os.environ.get("MIRROR_SEED", "1"))
CATALOG = [instance_type("small", 4, 1, zones="abc")]
WEB = objects.deployment(replicas=60, cpu="700m")
WEB["spec"]["template"]["metadata"] = {"labels": {"app": "web"}}
WEB["spec"]["template"]["spec"]["topologySpreadConstraints"] = [
    {"topologyKey": ZONE, "maxSkew": 4, "labelSelector": {"matchLabels": {"app": "web"}}}
]
QUESTIONS = [
    ("status", {}),
    ("estimate", {"replicaRequirements": {"resourceRequest": {"cpu": "300m"}}}),
    ("estimate", {"workload": WEB}),
    ("fit", {"workload": WEB, "instanceTypes": CATALOG}),
    ("check", {"manifests": [WEB], "instanceTypes": CATALOG}),
    ("provision", {"instanceTypes": CATALOG}),
    ("usage", {"by": "workload"}),
    ("usage", {"by": "label:app"}),
    ("usage", {"by": "node"}),
    ("drill", {"each": "nodeGroup", "how": "Drain", "instanceTypes": CATALOG}),
    ("consolidate", {"instanceTypes": CATALOG}),
    ("evict", {"policy": {"enable": True}}),
    ("hints", {"pod": numa.pod(5)}),
]
TIMES = ("observedAt", "collectedAt", "conditions")


class Scene:
    """The watchers reach the cluster through a proxy, and the workers directly."""

    def __init__(self, kube, service, proxy):
        self.kube, self.service, self.proxy = kube, service, proxy
        self.churn = churn.Churn(kube, SEED)
        self.redis = redis.Redis.from_url(service.redis.url)
        login, authority = {"token": kube.tokens["worker"]}, str(kube.ca_file)
        proxied = f"https://127.0.0.1:{proxy.port}"
        write_kubeconfig(
            service.folder / "proxied", proxied, login, **{"certificate-authority": authority}
        )
        self._config = service.folder / "watcher.json"
        self._config.write_text(service.config.read_text().replace('"direct"', '"proxied"'))
        self.watcher = self.start_watcher()

    def start_watcher(self):
        return self.service.start_watcher(FLEETCREW_CONFIG=self._config)

    def asked(self, kind, request):
        return self.service.client.run(kind, request | {"cluster": "east"})

    def listed(self, kind, request):
        context = Context(settings.load(self.service.config, {}))
        return in_process.execute(kind, request | {"cluster": "east"}, context)

    def change_unseen(self):
        """A job may not know of the change yet, but must then bear a time before it."""
        began_at = time.time()
        self.churn.run(15)
        answer = self.asked("status", {})
        if timeless(answer) != timeless(self.listed("status", {})):
            assert answer["collectedAt"] == answer["observedAt"]
            assert times.parse(answer["observedAt"]) <= began_at

    def await_listing(self):
        until(lambda: "observedAt" not in self.asked("status", {}), interval=0.5)
        assert timeless(self.asked("status", {})) == timeless(self.listed("status", {}))

    def assert_all_agree(self):
        ended_at, names = time.time(), ("nodes", "pods", "noderesourcetopologies")

        def is_proven():
            found = tables.standing(self.redis, "east", names)
            return found and found.is_fresh and found.observed_at > ended_at

        until(is_proven)
        for question in QUESTIONS:
            mirrored = until(lambda q=question: "observedAt" in (r := self.asked(*q)) and r)
            assert timeless(mirrored) == timeless(self.listed(*question)), question[0]

    def lists(self):
        lines = self.watcher.log.splitlines()
        return sum('"mirror.listed"' in line and '"pods"' in line for line in lines)


def timeless(result):
    return {key: value for key, value in result.items() if key not in TIMES}


@pytest.fixture(scope="module")
def scene(kube, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mirror")
    kube.define(numa.NRT, "NodeResourceTopology", namespaced=False)
    kube.define("karpenter.sh/v1", "NodePool", namespaced=False)
    kube.define("slo.koordinator.sh/v1alpha1", "NodeMetric", namespaced=False)
    kube.create(pool("general"))
    kube.grant_printed_role()
    kube.kubeconfig(folder / "direct")
    clusters = [{"name": "east", "kubeconfig": "direct"}]
    with (
        TcpProxy(kube.port) as proxy,
        Service(folder, clusters=clusters, leaseSeconds=4) as service,
    ):
        service.start_gateway()
        service.start_worker("-c", 1)
        yield Scene(kube, service, proxy)


def test_every_job_agrees_with_a_list_after_churn_that_was_only_watched(scene):
    until(scene.lists)
    scene.churn.run(150)

    scene.assert_all_agree()

    assert scene.lists() == 1
    assert scene.asked("fit", QUESTIONS[3][1])["onExistingNodes"] > 0
    assert scene.asked("provision", QUESTIONS[5][1])["existingNodes"]


def test_it_keeps_no_secret_and_every_key_expires(scene):
    names = ("nodes", "pods", "templates")
    nodes, pods, templates = tables.read(scene.redis, "east", names).tables

    assert len(held := packed.pods(pods, templates)) > len(templates) > 1
    assert churn.SECRET not in repr([held, nodes, templates])
    assert all(scene.redis.ttl(key) > 0 for key in scene.redis.keys("fleetcrew:mirror:*"))


def test_a_change_reaches_the_list_of_clusters_with_no_schedule(scene):
    def reported():
        [row] = scene.service.http("GET", "/v1/clusters").json()["clusters"]
        return row["status"]["resourceSummary"]

    scene.churn.run(0)

    expected = scene.listed("status", {})["resourceSummary"]
    until(lambda: reported() == expected)
    gauges = scene.service.metrics()
    assert gauges['fleetcrew_cluster_mirror_fresh{cluster="east"}'] == 1
    assert 0 < gauges['fleetcrew_cluster_mirror_lag_seconds{cluster="east"}'] < 10
    assert gauges["fleetcrew_watchers"] == 1


def test_the_extender_follows_topologies_without_a_watch_of_its_own(scene):
    def fitting():
        body = {"Pod": numa.pod(5), "NodeNames": ["metal"]}
        return scene.service.http("POST", "/v1/extender/east/filter", json=body).json()["NodeNames"]

    def watches():
        lines = scene.kube.request("GET", "/metrics").data.decode().splitlines()
        named = ("apiserver_longrunning_requests", '"noderesourcetopologies"', '"WATCH"')
        return sum(float(line.split()[-1]) for line in lines if all(n in line for n in named))

    scene.kube.create(numa.topology("metal", 1, 1))
    until(lambda: not fitting())
    scene.kube.patch(f"{churn.TOPOLOGIES}/metal", {"zones": numa.topology("metal", 8, 1)["zones"]})

    until(fitting)
    assert watches() <= 1


def test_a_silently_dead_connection_is_noticed_and_the_watch_goes_on_where_it_was(scene):
    lists = scene.lists()
    scene.proxy.is_black_hole = True
    scene.proxy.silence_open_connections()

    scene.change_unseen()
    scene.await_listing()
    scene.proxy.is_black_hole = False

    scene.assert_all_agree()
    assert scene.lists() == lists


def test_a_restarted_api_server_that_answers_410_is_listed_again(scene):
    scene.proxy.is_black_hole = True
    scene.proxy.silence_open_connections()
    scene.churn.run(15)
    scene.kube.restart()
    scene.churn.run(15)
    scene.proxy.is_black_hole = False

    scene.assert_all_agree()
    assert "too old resource version" in scene.watcher.log


@pytest.mark.parametrize("loss", ["everything", "one table", "the last writes"])
def test_what_redis_loses_is_never_answered_from_and_is_made_anew(scene, loss):
    keys = [f"fleetcrew:mirror:east:{table}" for table in packed.PodCopy.tables]
    if loss == "everything":
        scene.redis.flushall()
    elif loss == "one table":
        scene.redis.delete(keys[1])
    else:
        earlier = dict(zip(keys, scene.redis.transaction(_dumps(keys)), strict=True))
        scene.churn.run(15)
        until(lambda: scene.redis.dump(keys[0]) != earlier[keys[0]])
        time.sleep(0.5)
        scene.redis.transaction(_restores(earlier))

    scene.churn.run(15)

    scene.assert_all_agree()


def _dumps(keys):
    def queue(pipeline):
        pipeline.multi()
        for key in keys:
            pipeline.dump(key)

    return queue


def _restores(dumps):
    def queue(pipeline):
        pipeline.multi()
        for key, dump in dumps.items():
            pipeline.restore(key, 60_000, dump, replace=True)

    return queue


def test_a_frozen_watcher_that_wakes_after_its_lease_has_moved_writes_nothing(scene):
    frozen = scene.watcher
    frozen.signal(signal.SIGSTOP)
    scene.change_unseen()
    scene.watcher = scene.start_watcher()
    until(scene.lists)
    scene.churn.run(15)

    frozen.signal(signal.SIGCONT)

    until(lambda: "watcher.leaves" in frozen.log)
    scene.assert_all_agree()
    assert scene.lists() == 1
    scene.spare = frozen


def test_a_replica_takes_over_from_a_killed_one(scene):
    spare = getattr(scene, "spare", None) or scene.start_watcher()
    scene.watcher.kill()

    scene.churn.run(15)

    scene.watcher = spare
    scene.assert_all_agree()


def test_once_the_watcher_has_stopped_jobs_list_and_the_last_copy_is_kept(scene):
    assert scene.watcher.stop() == 0

    assert "observedAt" not in scene.asked("status", {})
    assert scene.service.metrics()['fleetcrew_cluster_mirror_fresh{cluster="east"}'] == 0
    assert scene.redis.ttl("fleetcrew:mirror:east:pods") > 23 * 3600
