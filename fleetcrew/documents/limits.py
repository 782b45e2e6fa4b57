from typing import NamedTuple

from fleetcrew.errors import JobError, invalid


class DocumentLimits(NamedTuple):
    nesting: int = 200
    alias_values: int = 1_000_000

    def too_deep(self) -> JobError:
        return invalid(f"nested more than {self.nesting} levels deep (the setting maxNesting)")
