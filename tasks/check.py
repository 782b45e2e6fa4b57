from fleetcrew.runs import check

from . import base

base.register(check.KIND)
