"""The one error that leaves fleetcrew, and helpers that word its messages."""

import difflib
import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_NAMES_LISTED = 20
_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 80


class JobError(Exception):
    """A job was refused or failed. `code` says how; the message says why and what to do."""

    def __init__(self, message: str, code: str = "Internal") -> None:
        # Pickle and Celery's backend rebuild an exception from its args.
        super().__init__(message, code)
        self.message = message
        self.code = code

    def __str__(self) -> str:
        return self.message


def invalid(message: str) -> JobError:
    return JobError(message, code="InvalidRequest")


def placed(error: JobError, place: str) -> JobError:
    """Say where in the input an error was found."""
    return JobError(f"{place}: {error}", code=error.code) if place else error


@contextmanager
def within(place: str) -> Iterator[None]:
    try:
        yield
    except JobError as error:
        raise placed(error, place) from None


def quoted(value: object) -> str:
    """Show a user's value in a message: short, and with control characters escaped."""
    try:
        return _brief.repr(value)
    except ValueError:  # an integer too long to print
        return "a very large number"


def hint(wrong: object, known: Iterable[str]) -> str:
    """Suggest the nearest known name, or else list them."""
    names = sorted(known)
    if nearest := difflib.get_close_matches(str(wrong)[:100], names, n=1):
        return f"did you mean {nearest[0]!r}?"
    more = ", ..." if len(names) > _NAMES_LISTED else ""
    return f"use one of: {', '.join(names[:_NAMES_LISTED])}{more}"
