import pytest

from benchmarks import packing
from benchmarks.packing_workloads import Machine, Shape, Size, Workload, generate
from benchmarks.packing_yardsticks import InvalidPlanError, checked_price, lower_bound

# The DaemonSets take 150m of it.
SIZE = Size(millicpus=2150, mebibytes=8192, pods=10)
WORKLOAD = Workload(
    {"a": Shape(Size(1100, 64)), "b": Shape(Size(1000, 64), "amd64")},
    (Machine("amd", "amd64", 2, SIZE, SIZE), Machine("arm", "arm64", 1, SIZE, SIZE)),
)


def plan(price, *nodes):
    listed = [{"instanceType": t, "pods": [f"default/{p}" for p in pods]} for t, pods in nodes]
    return {"nodes": listed, "totalPrice": price}


def test_the_checker_prices_a_valid_plan():
    assert checked_price(WORKLOAD, plan(3, ("arm", "a"), ("amd", "b"))) == 3


@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        (plan(1, ("arm", "a")), "exactly once"),
        (plan(4, ("arm", "a"), ("arm", "a"), ("amd", "b")), "exactly once"),
        (plan(2, ("amd", "ab")), "overfull"),
        (plan(3, ("amd", "a"), ("arm", "b")), "architecture"),
        (plan(2, ("arm", "a"), ("amd", "b")), "cost 3"),
    ],
)
def test_the_checker_rejects_a_bad_plan(bad, fault):
    with pytest.raises(InvalidPlanError, match=fault):
        checked_price(WORKLOAD, bad)


def test_the_bound_knows_that_pods_which_cannot_share_need_a_node_each():
    pods = {name: Shape(Size(1100, 64 * n)) for n, name in enumerate("abc", 1)}

    assert lower_bound(Workload(pods, WORKLOAD.machines)) == pytest.approx(3)


@pytest.mark.parametrize("is_mixed", [False, True])
def test_a_plan_costs_between_the_bound_and_the_baseline(is_mixed):
    bound, ours, baseline = packing.prices(generate(150, 10, is_mixed=is_mixed, seed=0))

    assert 0 < bound <= ours <= baseline


@pytest.mark.parametrize(("zones", "fault"), [(["a"], "keep apart"), (["a", "a"], "spread as")])
def test_the_checker_rejects_a_plan_that_breaks_a_rule(zones, fault):
    ruled = Workload(dict.fromkeys("ab", Shape(Size(100, 64))), WORKLOAD.machines).with_rules()
    bad = plan(len(zones), *[("arm", "ab"[n :: len(zones)]) for n in range(len(zones))])
    bad["nodes"] = [node | {"zone": "a"} for node in bad["nodes"]]

    with pytest.raises(InvalidPlanError, match=fault):
        checked_price(ruled, bad)
