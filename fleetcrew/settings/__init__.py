"""Settings: a file that was asked for by name, with FLEETCREW_* variables on top."""

from fleetcrew.settings.loading import CONFIG_VARIABLE, config_path, load
from fleetcrew.settings.schema import Cluster, Schedule, Scope, Settings, Token

__all__ = [
    "CONFIG_VARIABLE",
    "Cluster",
    "Schedule",
    "Scope",
    "Settings",
    "Token",
    "config_path",
    "load",
]
