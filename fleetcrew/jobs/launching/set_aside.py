"""What has let a launch down is left out of plans, for a delay that doubles with each repeat."""

from typing import Literal, NamedTuple

from fleetcrew.kube import readable
from fleetcrew.kube.values import Value

_FIRST_SECONDS, _LONGEST_SECONDS = 180, 3600
REMEMBERED_SECONDS = 6 * 3600

Subject = Literal["offering", "instanceType", "pod"]


class Strike(NamedTuple):
    subject: Subject
    name: str
    cause: str
    is_certain: bool = True
    """If it may have been bad luck, the first strike costs nothing."""


class SetAside(Value, frozen=True):
    """Stored in Redis."""

    subject: Subject
    name: str
    cause: str
    strikes: int
    since: float
    until: float

    def described(self, now: float) -> str:
        what = "instance type" if self.subject == "instanceType" else self.subject
        span = readable.span(self.until - now)
        return f"the {what} {self.name} is set aside for another {span}: {self.cause}"


def struck(earlier: SetAside | None, strike: Strike, planned_at: float, now: float) -> SetAside:
    """Launches that were planned before the last strike are not a repeat of it."""
    if earlier and planned_at < earlier.since and (earlier.until > now or not strike.is_certain):
        return earlier
    count = earlier.strikes + 1 if earlier and now < earlier.since + REMEMBERED_SECONDS else 1
    doublings = count - 1 if strike.is_certain else count - 2
    delay = min(_FIRST_SECONDS * 2 ** min(doublings, 10), _LONGEST_SECONDS) if doublings >= 0 else 0
    return SetAside(strike.subject, strike.name, strike.cause, count, now, now + delay)
