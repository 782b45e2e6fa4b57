"""Turns a price list into a catalog: python catalog_from_csv.py prices.csv > catalog.json

Each row is one offering, with the columns name, architecture, zone, capacityType and price.
Every other column is a resource, such as cpu, memory, pods or nvidia.com/gpu.
"""

import csv
import json
import sys
from pathlib import Path

LABELS = {"zone": "topology.kubernetes.io/zone", "capacityType": "karpenter.sh/capacity-type"}

types = {}
with Path(sys.argv[1]).open(encoding="utf-8-sig", newline="") as rows:
    for row in csv.DictReader(rows):
        if missing := {"name", "architecture", "price", *LABELS} - row.keys():
            sys.exit(f"the comma-separated header lacks {', '.join(sorted(missing))}")
        place = [{"key": k, "operator": "In", "values": [row.pop(c)]} for c, k in LABELS.items()]
        offering = {"Price": float(row.pop("price")), "Requirements": place}
        named = {key: row.pop(key) for key in ("name", "architecture")}
        made = named | {"resources": {k: v for k, v in row.items() if v}, "offerings": []}
        types.setdefault(named["name"], made)["offerings"].append(offering)
json.dump(list(types.values()), sys.stdout, indent=1)
