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
    return whole._replace(
        headline=clipped(whole.headline), lines=lines, subject=clipped(whole.subject), essentials=()
    )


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
        return Explanation("No cluster was selected.", concern="no cluster")
    failures = [f"{p.name} failed. {p.error.code}: {p.error.message}" for p in parts if p.error]
    # Each is read alone, since workers of different releases may have answered.
    written = {part.name: msgspec.json.encode(part.result) for part in parts if not part.error}
    answers = [_Answer(name, _of_one_cluster(kind, result)) for name, result in written.items()]
    answers.sort(key=_place)
    answered = sum(each.explanation.is_answer for each in answers)
    headline = f"{answered:,} of {counted(len(parts), 'cluster')} answered."
    concerns = Counter(each.explanation.concern for each in answers if not each.explanation.rank)
    concerns["failed"] = len(failures)
    said = [f"{count:,} {what}" for what, count in concerns.items() if what and count]
    if ranked := [each for each in answers if each.explanation.rank]:
        # One good place is enough, so only the best cluster's shortfall is a concern.
        cluster, best = ranked[0]
        said = [best.concern, *said] if best.concern else said
        headline += (
            " None of them has room." if best.is_in_vain else f" Best is {cluster}. {best.headline}"
        )
    return Explanation(
        headline,
        [*_lines(answers), *first_lines(failures, _CLUSTERS_SHOWN)],
        ", ".join(said),
        is_answer=bool(answered),
        subject=next((each.subject for _, each in answers if each.subject), ""),
    )


def _place(answer: _Answer) -> tuple[bool, tuple[float, ...], bool]:
    """The best first where clusters compete, and otherwise those that need attention."""
    explanation = answer.explanation
    return explanation.is_in_vain, explanation.rank, not explanation.concern


def _lines(answers: list[_Answer]) -> list[str]:
    return first_lines(
        [
            " ".join([f"{cluster}: {each.headline}", *map(_sentence, each.essentials)])
            for cluster, each in answers
        ],
        _CLUSTERS_SHOWN,
    )


def _sentence(line: str) -> str:
    return f"{line.removesuffix('.')}."
