"""What becomes of a scenario's pods, and how that is counted by workload."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from fleetcrew.jobs.drill.result import AddedNodes, Preempted, Scenario, Stranded
from fleetcrew.jobs.provision import bill, growth
from fleetcrew.model.pod import Pod
from fleetcrew.planning.candidates import Candidate
from fleetcrew.planning.prices.book import weakest
from fleetcrew.scheduling.obstacle import Obstacle


@dataclass
class Outcome:
    """A pod that is neither on new nodes nor stranded runs on today's nodes."""

    displaced: Sequence[Pod]
    preempted: dict[Pod, Pod] = field(default_factory=dict)
    """Each with the pod that takes its place."""
    on_new_nodes: list[Pod] = field(default_factory=list)
    stranded: dict[Pod, Obstacle] = field(default_factory=dict)
    bought: list[Candidate] = field(default_factory=list)

    def as_scenario(
        self,
        name: str,
        nodes: int,
        workload_of: Callable[[Pod], str],
        surviving: Callable[[str], int],
    ) -> Scenario:
        """`surviving` gives how many of a workload's pods run on the nodes that are not lost."""
        own = {pod: why for pod, why in self.stranded.items() if pod not in self.preempted}
        on_new_nodes = sum(pod not in self.preempted for pod in self.on_new_nodes)
        gained = Counter[str]()
        if self.stranded or self.preempted:
            gained.update(workload_of(pod) for pod in self.displaced if pod not in own)
            gained.subtract(workload_of(pod) for pod in self.stranded if pod not in own)

        def left(workload: str) -> int:
            return max(surviving(workload) + gained[workload], 0)

        return Scenario(
            name=name,
            verdict="Recovers",
            nodes=nodes,
            displaced=len(self.displaced),
            rescheduled=len(self.displaced) - len(own) - on_new_nodes,
            on_new_nodes=on_new_nodes,
            stranded=_stranded(own, workload_of, left),
            preempted=self._preempted(workload_of, left),
            new_nodes=added_nodes(self.bought),
            total_price=bill.total(each.price for each in self.bought),
            price_source=weakest(c.price_source for c in self.bought) if self.bought else None,
        ).judged()

    def _preempted(
        self, workload_of: Callable[[Pod], str], left: Callable[[str], int]
    ) -> list[Preempted]:
        victims = defaultdict[str, list[Pod]](list)
        for pod in self.preempted:
            victims[workload_of(pod)].append(pod)
        return [
            Preempted(
                workload=workload,
                pods=len(pods),
                by=sorted({workload_of(self.preempted[pod]) for pod in pods}),
                stranded=sum(pod in self.stranded for pod in pods),
                left=left(workload),
            )
            for workload, pods in sorted(victims.items())
        ]


def added_nodes(bought: Iterable[Candidate]) -> list[AddedNodes]:
    return [AddedNodes(*offering, count) for offering, count in growth.by_offering(bought)]


def _stranded(
    pods: Mapping[Pod, Obstacle], workload_of: Callable[[Pod], str], left: Callable[[str], int]
) -> list[Stranded]:
    """One entry for a workload and a reason, with its first message."""
    counts, messages = Counter[tuple[str, str]](), dict[tuple[str, str], str]()
    for pod, why in pods.items():
        counts[key := (workload_of(pod), why.reason)] += 1
        messages.setdefault(key, why.message)
    return [
        Stranded(workload, count, left(workload), reason, messages[workload, reason])
        for (workload, reason), count in sorted(counts.items())
    ]
