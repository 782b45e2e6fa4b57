"""A stand-in for the clouds' price lists, in their formats and with made-up prices."""

import gzip
import json
from urllib.parse import parse_qs, unquote, urlsplit

from tests.support.objects import node
from tests.support.web import Answer, WebServer

SIZES = range(1, 13)
PLACES = {"aws": "eu-west-1", "azure": "westeurope", "gce": "europe-west4"}
TYPES = {"aws": "m9.{}xlarge", "azure": "Standard_D{}s_v9", "gce": "n1-standard-{}"}
_AWS_NAME = "EU (Ireland)"
_PAGE_ROWS = 40


def cloud_node(cloud, size=2, labels=None, **more):
    own = {
        "topology.kubernetes.io/region": PLACES[cloud],
        "topology.kubernetes.io/zone": "a",
        "node.kubernetes.io/instance-type": TYPES[cloud].format(size),
    }
    return node(cloud, labels=own | (labels or {}), spec={"providerID": f"{cloud}:///a"}, **more)


class PriceServer(WebServer):
    """A type of size N costs N times `unit`, and a quarter of that as spot.

    `faults` has, by file, a function that is given the right body and answers in its place.
    """

    def __init__(self):
        self.reset()
        super().__init__()
        self.urls = {
            "awsUrl": f"{self.url}/",
            "awsSpotUrl": f"{self.url}/spot",
            "azureUrl": f"{self.url}/azure",
            "gcpUrl": f"{self.url}/gcp",
        }

    def reset(self):
        self.unit, self.sizes, self.faults, self.asked = 0.1, SIZES, {}, []

    def answer(self, asked):
        url = urlsplit(asked.path)
        name = url.path.split("/")[1]
        body = getattr(self, f"_{name}")(url)
        body = (body if isinstance(body, str) else json.dumps(body)).encode()
        if fault := self.faults.get(name):
            return fault(body)
        return Answer(200, gzip.compress(body) if name == "pricing" else body)

    def _prices(self, cloud):
        return [(TYPES[cloud].format(n), n, round(n * self.unit, 9)) for n in self.sizes]

    def _locations(self, _url):
        return {_AWS_NAME: {"name": _AWS_NAME, "code": PLACES["aws"], "type": "AWS Region"}}

    def _pricing(self, url):
        assert unquote(url.path).endswith(f"-sel/{_AWS_NAME}/Linux/index.json")
        rates = {
            name: {"price": str(price), "Instance Type": name, "vCPU": str(n), "Memory": "8 GiB"}
            for name, n, price in [*self._prices("aws"), ("free.large", 1, 0)]
        }
        return {"manifest": {"currencyCode": "USD"}, "regions": {_AWS_NAME: rates}}

    def _spot(self, _url):
        def region(code, share):
            prices = [(name, str(price * share)) for name, _, price in self._prices("aws")]
            sizes = [
                {
                    "size": name,
                    "valueColumns": [
                        {"name": "linux", "prices": {"USD": price}},
                        {"name": "mswin", "prices": {"USD": "9"}},
                    ],
                }
                for name, price in [*prices, ("none.large", "N/A*")]
            ]
            return {"region": code, "instanceTypes": [{"type": "general", "sizes": sizes}]}

        regions = [region(PLACES["aws"], 0.25), region("us-east-1", 0.5)]
        return {"config": {"rate": "perhr", "regions": regions}}

    def _azure(self, url):
        query = parse_qs(url.query)
        assert "$skip" in query or f"armRegionName eq '{PLACES['azure']}'" in query["$filter"][0]
        items = []
        for name, _, price in self._prices("azure"):
            right = {
                "currencyCode": "USD",
                "retailPrice": price,
                "armRegionName": PLACES["azure"],
                "armSkuName": name,
                "skuName": name,
                "productName": "Virtual Machines Dsv9 Series",
                "unitOfMeasure": "1 Hour",
                "type": "Consumption",
                "effectiveStartDate": "2020-01-01T00:00:00Z",
            }
            others = [
                {"productName": "Virtual Machines Dsv9 Series Windows"},
                {"productName": "Dsv9 Series Cloud Services"},
                {"skuName": f"{name} Low Priority"},
                {"type": "DevTestConsumption"},
                {"effectiveStartDate": "2019-01-01T00:00:00Z"},
                {"effectiveStartDate": "2999-01-01T00:00:00Z"},
                {"retailPrice": 0},
            ]
            items += [right, right | {"skuName": f"{name} Spot", "retailPrice": price / 4}]
            items += [right | {"retailPrice": 9} | other for other in others]
        end = int(query.get("$skip", [0])[0]) + _PAGE_ROWS
        link = f"{self.url}/azure?$skip={end}" if end < len(items) else None
        return {"Items": items[end - _PAGE_ROWS : end], "NextPageLink": link}

    def _gcp(self, _url):
        rows = [
            f'{name},"{n} vCPUs, 8 GB",{region},{n}.0,8.0,{price * times},{price * times / 4}\n'
            for region, times in ((PLACES["gce"], 1), ("us-central1", 2))
            for name, n, price in self._prices("gce")
        ]
        return "name,description,region,vCpus,memoryGB,hour,hourSpot\n" + "".join(rows)
