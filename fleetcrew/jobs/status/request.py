from typing import Annotated

from fleetcrew.jobs.request import Request
from fleetcrew.jobs.status import grades
from fleetcrew.validation import FromKube, checked


class StatusRequest(Request):
    resource_models: Annotated[
        list[Annotated[grades.ResourceModel, FromKube()]], checked(grades.table)
    ] = []
    """The grades of free room. Default: those of a Karmada Cluster in `objects`, else nine."""
