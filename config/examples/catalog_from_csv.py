"""Turns a price list into a catalog: python catalog_from_csv.py prices.csv > catalog.json

fleetcrew reads the CSV file itself. The JSON is for a request's `instanceTypes`, or for adding
`overhead`. Here, an unknown column of amounts is a resource, and a type's first row gives its size.
"""

import json
import sys
from pathlib import Path

from fleetcrew.documents import files
from fleetcrew.errors import JobError
from fleetcrew.planning.catalog_csv import rows

try:
    types = rows.instance_types(files.text_of(files.read_bytes(Path(sys.argv[1]))), lenient=True)
except JobError as error:
    sys.exit(str(error))
json.dump(types, sys.stdout, indent=1)
