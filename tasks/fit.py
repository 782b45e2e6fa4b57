from fleetcrew.runs import fit

from . import base

base.register(fit.KIND)
