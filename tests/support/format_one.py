"""Opens tests/fixtures/format-1, as if the release had written it a moment ago."""

import json
import re
import time
from datetime import datetime, timedelta

from tests.support.processes import ROOT

FOLDER = ROOT / "tests/fixtures/format-1"

# Seconds, milliseconds or microseconds since 1970.
_NUMERIC_TIME = re.compile(r"(?<![\w.-])(\d{10})((?:\d{3}){0,2})(?![\w-])")
_WRITTEN_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d")
# No deadline is further off. A number beyond it is an amount, such as of bytes.
_REACH_SECONDS = 2 * 24 * 3600


def read(name, folder=FOLDER):
    return json.loads((folder / name).read_text())


def as_far_as(earlier, answer):
    """The answer without the keys that a later release has added."""
    if isinstance(earlier, dict) and isinstance(answer, dict):
        return {key: as_far_as(earlier[key], answer[key]) for key in earlier if key in answer}
    if isinstance(earlier, list) and isinstance(answer, list) and len(earlier) == len(answer):
        return list(map(as_far_as, earlier, answer))
    return answer


def assert_holds(answer, earlier):
    assert as_far_as(earlier, answer) == earlier


class Rebased:
    """The files with all their times moved by one amount, so that no deadline passes with age."""

    def __init__(self, folder=FOLDER):
        self._folder = folder
        self._saved_at = read("redis.json", folder)["savedAt"]
        self._seconds = int(time.time()) - self._saved_at

    def read(self, name):
        text = _NUMERIC_TIME.sub(self._numeric, (self._folder / name).read_text())
        return json.loads(_WRITTEN_TIME.sub(self._written, text))

    def _numeric(self, match):
        seconds = int(match[1])
        is_a_time = abs(seconds - self._saved_at) < _REACH_SECONDS
        return f"{seconds + self._seconds}{match[2]}" if is_a_time else match[0]

    def _written(self, match):
        return (datetime.fromisoformat(match[0]) + timedelta(seconds=self._seconds)).isoformat()

    def restore(self, client):
        """With plain commands, which every version of Redis and Valkey has."""
        writers = {
            "string": client.set,
            "hash": lambda key, fields: client.hset(key, mapping=fields),
            "list": lambda key, items: client.rpush(key, *items),
            "set": lambda key, members: client.sadd(key, *members),
            "zset": client.zadd,
        }
        for key, stored in self.read("redis.json")["keys"].items():
            writers[stored["type"]](key, stored["value"])
            if stored["ttlMs"]:
                client.pexpire(key, stored["ttlMs"])
