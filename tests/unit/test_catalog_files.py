import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fleetcrew
from fleetcrew import validation
from fleetcrew.cli import inputs
from fleetcrew.errors import JobError
from fleetcrew.kube import resources
from fleetcrew.planning.catalog_csv import rows
from fleetcrew.runs import catalog_files, in_process
from fleetcrew.runs.context import Context
from fleetcrew.settings import Settings
from tests.support.objects import deployment
from tests.support.processes import ROOT

HEADER = "name,zone,capacityType,price,cpu,memory"
ROW = "g4,a,spot,0.2,4,16Gi"
CLEAN = f"{HEADER}\n{ROW}\n"


def read(text, currency="USD"):
    return catalog_files.decode(text.encode(), Settings(currency=currency))


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeffPrices: May\r\n\r\n{HEADER},\r\n,,,\r\n{ROW},\r\n{HEADER},\r\n",
        "sep=;\nInstance Type;AZ;Capacity Type;Price (USD/h);vCPUs;RAM\ng4;a;Spot;0,20 $;4;16 GiB",
        f"{HEADER}\ng4, a, SPOT, $0.20/hr, 4 vCPUs, 16",
        f"{HEADER},CPU,ignore: Notes\n{ROW},4,our usual type",
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(text):
    assert read(text) == read(CLEAN)


def test_other_columns_are_resources_and_labels():
    more = "arch,NVIDIA.COM/GPU,resource:a.io/fpga,karpenter.k8s.aws/instance-cpu,team"
    (found,) = read(f"{HEADER},{more}\n{ROW},x86_64,1,2,4,ml")

    assert found["architecture"] == "amd64"
    assert found["resources"] == {
        "cpu": "4",
        "memory": "16Gi",
        "nvidia.com/gpu": "1",
        "a.io/fpga": "2",
    }
    assert found["labels"] == {"karpenter.k8s.aws/instance-cpu": "4", "team": "ml"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "g4,a,on-demand,,4,16Gi", "row 3: price: is empty"),
        (CLEAN + "g4,a,spot,0.3,4,16Gi", "row 3: row 2 offers g4"),
        (CLEAN + "g4,b,spot,0.2,8,16Gi", "row 3: cpu: g4 has 8 here, but 4 in row 2"),
        (CLEAN + "g8,a,spot,0.2,8", "row 3: has 5 cells"),
        (CLEAN + "g8,a,spot,0,2,8,32", "row 3: has 7 cells"),
        (CLEAN + "g8,a,spot,0.2,8,32768", "row 3: memory: 32768Gi is unlikely"),
        (CLEAN + "g8,a,spot,9/month,8,32", "row 3: price: .* for an hour"),
        (CLEAN + 'g8,a,spot,"0.2,8,32', "row 3: not CSV"),
        (f"{HEADER}\ng,a,spot,$1,4,16\ng,b,spot,€1,4,16", "row 3: .*one currency"),
        (f'{HEADER}\ng,a,spot,"1,234",4,16', "row 2: .*may be 1.234 or 1234"),
        (f"{HEADER},price\n{ROW},0.3", "row 2: price: two columns"),
        (f"{HEADER},GPUs\n{ROW},1", "row 1: column 'GPUs'.*nvidia.com/gpu"),
        (f"{HEADER},monthlyPrice\n{ROW},146", "row 1: column 'monthlyPrice'.*hourly"),
        (f"{HEADER},Network speed\n{ROW},high", "row 1: column 'Network speed'"),
        (f"{HEADER},availble\n{ROW},no", "did you mean 'available'"),
        (f"{HEADER},a.io/fpga\n{ROW},1", "resource:a.io/fpga"),
        (CLEAN.replace("price", "price per month"), "row 1: .*lacks price"),
        (f"{HEADER},# of GPUs\n{ROW},1", "column '# of GPUs'"),
        (f"{HEADER},Processor\n{ROW},ARM", "has values of 'architecture'"),
        (f"{HEADER},Billing\n{ROW},Monthly", "give hourly prices"),
        (f"{HEADER}\ng,a,spot,€1,4,16", "row 2: .*the setting `currency` is USD"),
        ("name: g4\ncpu: 4", "must be one list"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_row_and_cause(text, message):
    with pytest.raises(JobError, match=message):
        read(text)


def test_the_script_keeps_unknown_amounts_as_resources():
    (found,) = rows.instance_types(
        f"{HEADER},a.io/fpga,pods\n{ROW},1\ng4,a,spot,0.3,8,16Gi", lenient=True
    )

    assert [offering["Price"] for offering in found["offerings"]] == [0.2, 0.3]
    assert found["resources"] == {"cpu": "4", "memory": "16Gi", "a.io/fpga": "1"}


SHORT = {"zone": "a", "capacityType": "spot", "price": 0.2}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        json.dumps(
            [{"name": "g4", "resources": {"cpu": 4, "memory": "16Gi"}, "offerings": [SHORT]}]
        ),
    ],
)
def test_csv_and_the_short_form_give_a_plan(text):
    pool = {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "any"}}
    request = {"objects": [pool], "manifests": [deployment(replicas=2, cpu="3")]}

    result = fleetcrew.run("provision", request | {"instanceTypes": read(text)})

    bought = [(node["zone"], node["capacityType"], node["price"]) for node in result["nodes"]]
    assert bought == [("a", "spot", 0.2)] * 2


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    sizes=st.lists(st.tuples(st.integers(1, 10**7), st.integers(1, 9999)), min_size=1, max_size=4),
    separator=st.sampled_from(",;\t"),
    marks=st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u202f")]),
    money=st.sampled_from(["{}", "${}", "{} €"]),
    unit=st.sampled_from(["", "Gi", " GiB"]),
    order=st.permutations(range(6)),
)
def test_numbers_keep_their_value_in_any_locale(sizes, separator, marks, money, unit, order):
    local = str.maketrans({".": marks[0], ",": marks[1]})
    table = [HEADER.split(",")]
    for index, (price, gib) in enumerate(sizes):
        shown = money.format(f"{price / 10**4:,.4f}".translate(local))
        table.append([f"t{index}", "a", "spot", shown, "128", f"{gib:,}".translate(local) + unit])
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([row[i] for i in order] for row in table)

    found = [
        (each["offerings"][0]["Price"], resources.amounts_of(each["resources"])["memory"])
        for each in read(text.getvalue(), "EUR" if "€" in money else "CAD")
    ]

    assert found == [(price / 10**4, gib * 2**30) for price, gib in sizes]


def test_the_flag_and_the_settings_take_the_example(tmp_path):
    examples = ROOT / "config/examples"
    catalog, pool = examples / "instance-types.csv", examples / "nodepool.yaml"
    cluster = {"name": "lab", "snapshot": str(pool), "instanceTypes": str(catalog)}
    loaded = validation.parse(Settings, {"clusters": [cluster]}, context=tmp_path)
    request = {"cluster": "lab", "manifests": [deployment(replicas=1, cpu="6")]}

    of_settings = in_process.execute("provision", request, Context(loaded))
    flagged = request | {"instanceTypes": inputs.catalog(str(catalog), loaded)}

    assert [node["instanceType"] for node in of_settings["nodes"]] == ["arm-8"]
    assert in_process.execute("provision", flagged, Context(loaded)) == of_settings
