"""What a release stored in the midst of a drain opens whole. Never edit a fixture for this."""

import shutil

import pytest

from tests.support import format_one
from tests.support.format_one import assert_holds
from tests.support.service import Service

FOLDER = format_one.FOLDER.with_name("format-1-drain")


@pytest.fixture(scope="module")
def service(kube, tmp_path_factory):
    """Its cluster is empty by now."""
    folder = tmp_path_factory.mktemp("format-one-drain")
    kube.kubeconfig(folder / "kubeconfig", user="admin")
    shutil.copy(FOLDER / "catalog.json", folder)
    with Service(folder, **format_one.read("settings.json", FOLDER)) as service:
        service.start_gateway()
        stored = format_one.Rebased(FOLDER)
        stored.restore(service.redis.client)
        service.earlier = stored.read("redis-answers.json")
        # Read now, because a worker goes on from here.
        service.answers = {p: service.http("GET", p).json() for p in service.earlier["answers"]}
        service.gauges = service.metrics()
        service.page = service.http("GET", "/?cluster=east").data.decode()
        service.start_worker("-c", 1)
        yield service


def test_jobs_launches_actions_pauses_and_gauges_read_as_they_did(service):
    assert_holds(service.answers, service.earlier["answers"])
    assert_holds(service.gauges, service.earlier["gauges"])


def test_the_page_shows_the_stored_price_drill_saving_and_drain(service):
    for text in ("0.5000", "node fleetcrew-", "4 evictions", "A drain of fleetcrew-"):
        assert text in service.page


def test_the_drain_goes_on_from_its_record_and_reports_what_it_had_done(service):
    ended = service.ended({"id": service.earlier["jobs"]["draining"]})

    [report] = ended["result"]["drains"]
    assert (report["outcome"], report["evictions"], len(report["launches"])) == ("Stopped", 1, 2)
    assert report["message"].endswith("has gone meanwhile")
