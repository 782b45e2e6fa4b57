"""What each cluster's latest drills found, for the gauges and the page."""

from collections.abc import Sequence

import msgspec
import redis

from fleetcrew.jobs.drill.request import How
from fleetcrew.jobs.drill.result import DrillResult, DrillVerdict
from fleetcrew.kube.values import Value
from fleetcrew.queue.connection import until_it_works
from fleetcrew.state import clock

_KEY = "fleetcrew:drills:"
# A weekly schedule may miss one slot without a gap in the gauges.
_KEPT_SECONDS = 15 * 86400
_NAMES_KEPT = 5


class Drill(Value, frozen=True):
    """Its verdict, and its worst scenario."""

    verdict: DrillVerdict
    how: How
    scenario: str
    workloads_down: int
    first_down: list[str]
    stranded_pods: int
    new_nodes: int
    found_at: float
    shows_other_clusters: bool = False


def remember(
    client: redis.Redis,
    cluster: str,
    schedule: str,
    result: DrillResult,
    *,
    is_across: bool = False,
) -> None:
    """Drills that no schedule has sent share the empty name."""
    worst = result.scenarios[0]
    drill = Drill(
        verdict=result.verdict,
        how=result.how,
        scenario=worst.name,
        workloads_down=len(worst.down),
        first_down=worst.down[:_NAMES_KEPT],
        stranded_pods=worst.stranded_pods,
        new_nodes=worst.added_nodes,
        found_at=clock.now_through_outages(client),
        shows_other_clusters=is_across,
    )

    def store() -> None:
        pipeline = client.pipeline()
        pipeline.hset(_KEY + cluster, mapping={schedule: msgspec.json.encode(drill)})
        pipeline.expire(_KEY + cluster, _KEPT_SECONDS)
        pipeline.execute()

    until_it_works(store)


def latest(client: redis.Redis, clusters: Sequence[str]) -> dict[str, dict[str, Drill]]:
    """By cluster and schedule."""
    pipeline = client.pipeline(transaction=False)
    for cluster in clusters:
        pipeline.hgetall(_KEY + cluster)
    return {
        cluster: {
            name.decode(): msgspec.json.decode(text, type=Drill) for name, text in found.items()
        }
        for cluster, found in zip(clusters, pipeline.execute(), strict=True)
    }
