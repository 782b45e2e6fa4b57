"""Launches and removes nodes.

`ordering` plans and fills a channel, which `creating` drains. `reconciling` holds the records
against the provider and the Nodes, before each plan and in each sweep. `acting` takes the steps.
"""

from fleetcrew.runs import provision
from fleetcrew.state import launch_calls

from .. import base, internal
from . import ordering, sweeping

base.register(provision.KIND, ordering.work)
internal.register(launch_calls.KIND, launch_calls.LaunchCall, sweeping.work)
