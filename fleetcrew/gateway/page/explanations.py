"""A stored result of any kind, for one cluster or for a fleet, put into words."""

from collections import Counter
from typing import NamedTuple

import msgspec

from fleetcrew.gateway.page import results
from fleetcrew.gateway.page.results import Explanation
from fleetcrew.gateway.page.words import clipped, first_lines
from fleetcrew.jobs.result import FleetResult, FleetRow
from fleetcrew.kube.readable import counted

_CLUSTERS_SHOWN = 10
_LONGEST_VALUE_BYTES = 100

_Unread = dict[str, msgspec.Raw]


class _Answer(NamedTuple):
    cluster: str
    explanation: Explanation


def explain(kind: str, result: bytes) -> Explanation:
    try:
        parts = msgspec.json.decode(result, type=FleetResult[_Unread]).clusters
    except msgspec.DecodeError:
        parts = None
    whole = _of_one_cluster(kind, result) if parts is None else _of_fleet(kind, parts)
    lines = [clipped(line) for line in whole.lines]
    return whole._replace(headline=clipped(whole.headline), lines=lines)


def _of_one_cluster(kind: str, result: bytes) -> Explanation:
    try:
        shape, in_words = results.BY_KIND[kind]
        return in_words(msgspec.json.decode(result, type=shape))
    except (KeyError, ValueError):  # a kind, or a shape, from another release's workers
        return _plainly(result)


def _plainly(result: bytes) -> Explanation:
    try:
        fields = msgspec.json.decode(result, type=_Unread)
    except msgspec.DecodeError:
        fields = {}
    short = [
        f"{name}: {bytes(value).decode(errors='replace')}"
        for name, value in fields.items()
        if len(value) <= _LONGEST_VALUE_BYTES
    ]
    return Explanation("Succeeded.", first_lines(short))


def _of_fleet(kind: str, parts: list[FleetRow[_Unread]]) -> Explanation:
    if not parts:
        return Explanation("No cluster was selected.")
    failures = [f"{p.name} failed. {p.error.code}: {p.error.message}" for p in parts if p.error]
    # Each is read alone, since workers of different releases may have answered.
    written = {part.name: msgspec.json.encode(part.result) for part in parts if not part.error}
    answers = [_Answer(name, _of_one_cluster(kind, result)) for name, result in written.items()]
    answers.sort(key=lambda answer: (not answer.explanation.concern, answer.explanation.rank))
    answered = [f"{cluster}: {explanation.headline}" for cluster, explanation in answers]

    concerns = Counter(answer.explanation.concern for answer in answers)
    concerns["failed"] = len(failures)
    concern = ", ".join(f"{count:,} {what}" for what, count in concerns.items() if what and count)
    headline = f"{len(answers):,} of {counted(len(parts), 'cluster')} answered."
    if answers and (best := answers[0]).explanation.rank:
        headline += f" Best is {best.cluster}. {best.explanation.headline}"
    lines = [*first_lines(answered, _CLUSTERS_SHOWN), *first_lines(failures, _CLUSTERS_SHOWN)]
    return Explanation(headline, lines, concern)
