"""`os.time` and `os.date`: always in UTC, and with the request's time for now."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from fleetcrew.errors import invalid, quoted

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Spelt out, since strftime would follow the locale of a program that calls us.
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_TIME_FIELDS = {"year": None, "month": None, "day": None, "hour": 12, "min": 0, "sec": 0}
_DEFAULT_FORMAT = "%d %b %y %H:%M UTC"


def _whole(value: Any, name: str) -> int:
    try:
        return int(float(value))
    except (TypeError, ValueError):
        raise invalid(f"{name}: expected a number, got {quoted(value)}") from None


def time(now: float, fields: Any = None, *_: Any) -> int:
    if fields is None:
        return int(now)
    if not isinstance(fields, dict):
        raise invalid(f"expected a table of year, month and day, got {quoted(fields)}")
    year, month, day, hour, minute, second = (
        _whole(fields.get(name, default), name) for name, default in _TIME_FIELDS.items()
    )
    years, month_index = divmod(month - 1, 12)
    first = datetime(year + years, month_index + 1, 1, tzinfo=UTC)
    since_first = timedelta(days=day - 1, hours=hour, minutes=minute, seconds=second)
    return int((first + since_first).timestamp())


def date(now: float, form: Any = None, seconds: Any = None, *_: Any) -> Any:
    if not isinstance(form, str | None):
        raise invalid(f"expected a format, got {quoted(form)}")
    moment = _EPOCH + timedelta(seconds=_whole(now if seconds is None else seconds, "time"))
    form = _DEFAULT_FORMAT if form is None else form.removeprefix("!")
    if form.startswith("*t"):
        parts = dict(zip(_TIME_FIELDS, moment.timetuple(), strict=False))
        weekday = moment.isoweekday() % 7 + 1
        return parts | {"wday": weekday, "yday": moment.timetuple().tm_yday, "isdst": False}
    spelt = {letter: moment.strftime(f"%{letter}") for letter in "dHIjmMSwyz"} | {
        "A": _DAYS[moment.weekday()],
        "a": _DAYS[moment.weekday()][:3],
        "B": _MONTHS[moment.month - 1],
        "b": _MONTHS[moment.month - 1][:3],
        "F": moment.date().isoformat(),
        "p": "AM" if moment.hour < 12 else "PM",
        "X": moment.time().isoformat(),
        "Y": f"{moment.year:04}",
        "Z": "UTC",
        "%": "%",
    }
    return re.sub("%(.)", lambda flag: spelt.get(flag[1], flag[0]), form)
