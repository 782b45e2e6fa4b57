import pytest

import fleetcrew
from tests.support.scripts import ask

SHOWN = "obj.status = other return obj"


@pytest.mark.parametrize(
    ("item", "seen"),
    [
        ({"status": {"ready": 1}}, {"clusterName": "", "status": {"ready": 1}}),
        ({"clusterName": None, "applied": None, "health": None}, {"clusterName": ""}),
        (None, {"clusterName": ""}),
        ({"clusterName": "a", "status": [1, 2]}, {"clusterName": "a", "status": [1, 2]}),
        ({"clusterName": "a", "status": "up"}, {"clusterName": "a", "status": "up"}),
        ({"ClusterName": "a", "APPLIED": True, "other": 1}, {"clusterName": "a", "applied": True}),
    ],
)
def test_a_script_sees_a_status_item_as_karmada_decodes_it(item, seen):
    assert ask("AggregateStatus", SHOWN, aggregatedStatus=[item])["object"]["status"] == [seen]


def aggregated(*items):
    subject = {"apiVersion": "apps/v1", "kind": "Deployment"}
    request = {"operation": "AggregateStatus", "object": subject, "aggregatedStatus": [*items]}
    return fleetcrew.run("interpret", request)["object"]["status"]


def test_a_built_in_rule_counts_items_without_a_name():
    assert aggregated({"status": {"replicas": 2}}, {"status": {"replicas": 3}}) == {"replicas": 5}


@pytest.mark.parametrize(
    ("item", "place"),
    [({"status": []}, "status"), ({"clusterName": 1}, "clusterName"), ("a", "aggregatedStatus")],
)
def test_a_built_in_rule_refuses_an_item_of_the_wrong_type(item, place):
    with pytest.raises(fleetcrew.JobError, match=place) as raised:
        aggregated(item)

    assert raised.value.code == "InvalidRequest"
