from fleetcrew.runs import interpret

from . import base

base.register(interpret.KIND)
