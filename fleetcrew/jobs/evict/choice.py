"""Chooses victims among a node's candidates."""

from collections.abc import Sequence
from typing import NamedTuple

from fleetcrew.jobs.evict.allowances import Allowances
from fleetcrew.jobs.evict.candidates import Candidate

NOT_NEEDED = "NotNeeded"


class Choice(NamedTuple):
    victims: list[Candidate]
    passed_over: dict[Candidate, str]


def choose(
    candidates: Sequence[Candidate], needed_bytes: int, strategy: str, allowances: Allowances
) -> Choice:
    """The victims' allowances are taken."""
    choice, surplus = Choice([], {}), -needed_bytes
    for candidate in candidates:
        if surplus >= 0:
            choice.passed_over[candidate] = NOT_NEEDED
        elif reason := allowances.obstacle(candidate):
            choice.passed_over[candidate] = reason
        else:
            allowances.take(candidate)
            choice.victims.append(candidate)
            surplus += candidate.usage
    if strategy == "LeastDisruption" and choice.victims and surplus >= 0:
        _trim(choice, surplus, allowances)
    return choice


def _trim(choice: Choice, surplus: int, allowances: Allowances) -> None:
    """Spare those whom a later victim made unnecessary, then try a smaller last one."""
    victims, passed_over = choice
    unneeded = [candidate for candidate, reason in passed_over.items() if reason == NOT_NEEDED]
    last = victims.pop()
    allowances.give_back(last)
    for victim in victims[::-1]:
        if victim.usage <= surplus:
            surplus -= victim.usage
            victims.remove(victim)
            allowances.give_back(victim)
            passed_over[victim] = NOT_NEEDED
    smaller = [
        other
        for other in unneeded
        if other.rank == last.rank
        and last.usage - surplus <= other.usage < last.usage
        and not allowances.obstacle(other)
    ]
    chosen = min(smaller, key=lambda other: other.usage, default=last)
    passed_over[last] = NOT_NEEDED
    del passed_over[chosen]
    allowances.take(chosen)
    victims.append(chosen)
