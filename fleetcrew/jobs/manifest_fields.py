"""The fields of the requests that take manifests."""

from typing import Any

from fleetcrew.jobs.interpret.request import Customizations
from fleetcrew.validation import Model


class ManifestFields(Model):
    manifests: list[Any] = []
    """Objects that count as applied, such as claims, classes and quotas, or Lists of them."""
    customizations: Customizations | None = None
    """Used before those in `objects`, and before the configured ones."""
