import math
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Machine:
    """What a provider says of one machine. It is the record of last resort: Redis can forget."""

    launch_id: str
    """Empty for a stray: one that the provider made by itself, in a group that we scale."""
    provider_id: str
    """Empty until the provider knows it."""
    instance_type: str = ""
    zone: str = ""
    capacity_type: str = ""
    pool: str = ""
    digest: str = ""
    """Of its launch's labels."""
    created_at: float | None = None
    is_of_this_cluster: bool = True
    """Without that mark it is ours only if a launch or a Node of this cluster says so."""
    is_removable: bool = True
    spare: float = math.inf
    """How many machines of its instance type may go, beside those that are leaving."""
    is_leaving: bool = False
    is_gone: bool = False
    """The provider confirms its end. One that is not listed may only be too new."""
    sibling: str = ""
    """For a stray, a launch whose labels and taints it should get too."""

    @property
    def rank(self) -> tuple[bool, float, str]:
        """Of several with one launch's id, the least is the launch's: a copy is made later."""
        return self.is_gone, self.created_at or 0, self.provider_id
