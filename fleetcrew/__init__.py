"""Capacity work for a fleet of Kubernetes clusters.

The three names here are the whole Python interface; every submodule is private.
"""

from typing import TYPE_CHECKING, Any

from fleetcrew.errors import JobError

if TYPE_CHECKING:
    from fleetcrew.client import Client
    from fleetcrew.runs.in_process import run

__all__ = ["Client", "JobError", "run"]

_LOADED_ON_USE = {"Client": "fleetcrew.client", "run": "fleetcrew.runs.in_process"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # Every command imports this package, and most need neither name.
        import importlib

        if name not in _LOADED_ON_USE:
            raise AttributeError(f"module 'fleetcrew' has no attribute {name!r}")
        globals()[name] = value = getattr(importlib.import_module(_LOADED_ON_USE[name]), name)
        return value
