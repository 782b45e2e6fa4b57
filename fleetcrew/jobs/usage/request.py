import re
from typing import Annotated

from fleetcrew.errors import hint, invalid, quoted
from fleetcrew.jobs.provision.request import Catalog
from fleetcrew.jobs.request import Request
from fleetcrew.validation import Text, checked

BY_LABEL = "label:"
OF_NODES = ("nodeGroup", "zone", "node")
_GROUPINGS = ("namespace", "workload", f"{BY_LABEL}KEY", *OF_NODES)
_WITH_KEY = re.compile(rf"{BY_LABEL}([-a-z0-9.]+/)?[-\w.]+", re.ASCII)


def _check_grouping(by: str) -> None:
    if by.startswith(BY_LABEL) and not _WITH_KEY.fullmatch(by):
        raise invalid(f"{quoted(by)} names no label; give one key alone, as in label:team")
    if not by.startswith(BY_LABEL) and by not in _GROUPINGS:
        raise invalid(f"{quoted(by)} is not a grouping; {hint(by, _GROUPINGS)}")


class UsageRequest(Request):
    by: Annotated[str, checked(_check_grouping)] = "namespace"
    """What a row is: `namespace`, `workload`, `label:KEY`, `nodeGroup`, `zone` or `node`."""
    namespace: Text | None = None
    """Counts only the pods of this namespace. Default: all."""
    instance_types: Catalog | None = None
    """Default: the cluster's, else none."""

    @property
    def has_rows_of_whole_nodes(self) -> bool:
        return self.by in OF_NODES and self.namespace is None
