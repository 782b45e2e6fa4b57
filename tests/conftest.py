import contextlib
import json
import os

import pytest
from hypothesis import settings

from tests.support.control_plane import ControlPlane
from tests.support.kube import KubeApi
from tests.support.launching import Scene
from tests.support.service import Service
from tests.support.witness import Witness

pytest.register_assert_rewrite("tests.support.format_one")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# No test may find the developer's clusters, settings, gateway or price lists.
for variable in list(os.environ):
    is_proxy = variable.lower() in ("http_proxy", "all_proxy")
    if is_proxy or variable.startswith(("FLEETCREW_", "KUBERNETES_", "FLOWER_", "CELERY_")):
        del os.environ[variable]
os.environ["KUBECONFIG"] = os.devnull
os.environ["FLEETCREW_PRICE_CACHE_DIR"] = f"{os.devnull}/prices"
os.environ["no_proxy"] = "127.0.0.1,localhost"
# Kubernetes' programs are short-lived here, and spend a quarter of their time collecting garbage.
os.environ["GOGC"] = "400"

Service.forks = True


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture
def cleanup():
    """Enters a context manager, and leaves it when the test ends."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def make_service(tmp_path, cleanup):
    return lambda **settings: cleanup(Service(tmp_path, **settings))


@pytest.fixture
def witness(tmp_path, cleanup):
    return cleanup(Witness(tmp_path))


@pytest.fixture
def witnessed(make_service, witness):
    """Makes a service with a gateway, short leases, and the witness as a cluster."""

    def make(clusters=(), **settings):
        settings = {"leaseSeconds": 3, "workerConcurrency": 2} | settings
        service = make_service(clusters=[witness.cluster, *clusters], **settings)
        service.gateway = service.start_gateway()
        return service

    return make


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    with KubeApi(tmp_path_factory.mktemp("kube")) as api:
        yield api


@pytest.fixture
def scene(kube, tmp_path, make_service):
    if kube.request("GET", "/apis/karpenter.sh/v1").status == 404:
        kube.define("karpenter.sh/v1", "NodePool", namespaced=False)
    scene = Scene(kube, tmp_path, make_service)
    yield scene
    scene.clear()


@pytest.fixture
def plane(tmp_path, cleanup, monkeypatch):
    """An empty cluster, which fleetcrew knows as `live` and reads with the role that it prints."""
    kube = cleanup(KubeApi(tmp_path))
    kube.grant_printed_role()
    cluster = {"name": "live", "kubeconfig": str(kube.kubeconfig(tmp_path / "kubeconfig"))}
    (tmp_path / "settings.json").write_text(json.dumps({"clusters": [cluster]}))
    monkeypatch.setenv("FLEETCREW_CONFIG", str(tmp_path / "settings.json"))
    return ControlPlane(kube)
