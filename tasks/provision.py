from fleetcrew.runs import provision

from . import base

base.register(provision.KIND)
