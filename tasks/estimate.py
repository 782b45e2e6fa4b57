from fleetcrew.runs import estimate

from . import base

base.register(estimate.KIND)
