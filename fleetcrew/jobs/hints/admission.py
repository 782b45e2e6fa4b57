"""One machine's judgement of one pod, as it is built up."""

from collections import defaultdict
from dataclasses import dataclass, field

from fleetcrew.jobs.hints.machine import Holding, Mask
from fleetcrew.jobs.hints.merge import Affinity
from fleetcrew.jobs.hints.search import Hints


@dataclass
class Step:
    """One container."""

    name: str
    hints: dict[str, Hints] = field(default_factory=dict)
    affinity: Affinity | None = None


@dataclass
class Admission:
    steps: list[Step] = field(default_factory=list)
    held: dict[int, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))
    cells: dict[int, Mask] = field(default_factory=dict)
    initialized: "Admission | None" = None
    """What is left once the kubelet has freed the memory of init containers."""
    refusal: str | None = None

    def begin(self, container: str) -> Step:
        self.steps.append(step := Step(container))
        return step

    @property
    def holdings(self) -> tuple[Holding, ...]:
        if self.refusal:
            return ()
        every = map(self._holding, sorted({*self.held, *self.cells}))
        return tuple(holding for holding in every if holding.amounts or holding.cells)

    @property
    def initialized_holdings(self) -> tuple[Holding, ...] | None:
        """None if they are the same as `holdings`."""
        left = self.initialized.holdings if self.initialized else None
        return None if left is None or left == self.holdings else left

    def _holding(self, numa: int) -> Holding:
        amounts = sorted((name, amount) for name, amount in self.held[numa].items() if amount)
        return Holding(numa, tuple(amounts), self.cells.get(numa, ()))

    @property
    def score(self) -> int:
        affinities = [step.affinity for step in self.steps if step.affinity and not self.refusal]
        return min(((100 if a.is_preferred else 50) // len(a.mask) for a in affinities), default=0)
