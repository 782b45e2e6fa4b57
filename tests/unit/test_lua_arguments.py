"""A part of an argument that stays in Python must behave like one that was loaded at once."""

import copy
import json
import random
import time

import pytest

import fleetcrew
from fleetcrew.lua import arguments, values, vm
from tests.support.scripts import ask, computed

PART = "local part = obj.spec['hid' .. 'den'] "
AT_ONCE = "local _ = next "
SCALARS = [None, True, False, 0, -7, 2**53 + 1, 2**70, 1.5, 3.0, "", "text", "é", "\ud800"]
KEYS = ["a", "b", "spec", "z/z", "é", "\ud800", 1]


def outcome(operation, body, spec, **fields):
    try:
        return json.dumps(ask(operation, body, spec, **fields))
    except fleetcrew.JobError as error:
        return error.code


def made_up(chance, depth):
    shape, size = chance.randrange(3) if depth else 0, chance.randrange(4)
    if shape == 0:
        return chance.choice(SCALARS)
    if shape == 1:
        return [made_up(chance, depth - 1) for _ in range(size)]
    return {key: made_up(chance, depth - 1) for key in chance.sample(KEYS, size)}


@pytest.mark.parametrize(
    "body",
    [
        "return obj",
        PART + "obj.spec.twice = {part, part} return obj",
        PART + "obj.spec.length = #part return obj",
        PART + "obj.spec.first = part[1] or part.a return obj",
        PART + "part.b = 1 return obj",
        PART + "part['a'] = nil return obj",
        PART + "table.insert(part, 1, 'new') return obj",
        PART + "obj.spec.last = {table.maxn(part), table.remove(part)} return obj",
        PART + "obj.n = 0 for _ in ipairs(part) do obj.n = obj.n + 1 end return obj",
        PART + "obj.n = '' for key in pairs(part) do obj.n = obj.n .. key end return obj",
    ],
)
@pytest.mark.parametrize("operation", ["ReviseReplica", "AggregateStatus"])
def test_a_result_does_not_depend_on_when_the_object_was_loaded(operation, body):
    chance, answered = random.Random(1), 0
    for _ in range(150):
        spec = {"hidden": made_up(chance, 4), "beside": made_up(chance, 3)}
        before = copy.deepcopy(spec)

        late = outcome(operation, body, spec, replicas=1)

        assert late == outcome(operation, AT_ONCE + body, spec, replicas=1), spec
        assert spec == before
        answered += late.startswith("{")
    assert answered > 30


@pytest.mark.parametrize(
    "read",
    [
        "select(2, next(part))",
        "unpack(part, 1, 1)",
        "_G['unpack'](part, 1, 1)",
        "select(2, ipairs({})(part, 0))",
    ],
)
def test_raw_readers_find_the_part(read):
    assert computed(PART + f"return {{({read})}}", {"hidden": [7]}) == [7]


def test_a_result_shares_nothing_with_the_request():
    spec = {"hidden": {"inner": [1]}}

    computed("return obj.spec", spec)["hidden"]["inner"].append(2)

    assert spec == {"hidden": {"inner": [1]}}


@pytest.mark.parametrize(
    ("limit", "needed"), [("MAX_VALUES", 6), ("MAX_TEXT_BYTES", 13), ("MAX_LEVELS", 4)]
)
@pytest.mark.parametrize("start", ["", AT_ONCE])
def test_an_untouched_part_counts_against_the_limits_of_a_result(monkeypatch, start, limit, needed):
    spec = {"hidden": {"é": "é", "a": ["x", None, {}], "gone": None, "n": 1}}

    monkeypatch.setattr(values, limit, needed)
    assert computed(start + "return obj.spec", spec) == {"hidden": {"a": ["x"], "n": 1, "é": "é"}}
    monkeypatch.setattr(values, limit, needed - 1)
    assert outcome("InterpretStatus", start + "return obj.spec", spec) == "ScriptError"


def test_what_lua_cannot_hold_is_refused_in_a_part_that_is_never_read():
    cycle = []
    cycle.append(cycle)

    for part in (cycle, [{"a": {1}}], [2**2000]):
        assert outcome("InterpretHealth", "return true", {"hidden": part}) == "InvalidRequest"


def test_loading_a_part_late_counts_against_neither_limit(monkeypatch):
    load_deferred = arguments.Arguments.load_deferred

    def slowly(self):
        until = time.thread_time() + 0.3
        while time.thread_time() < until:
            pass
        return load_deferred(self)

    monkeypatch.setattr(arguments.Arguments, "load_deferred", slowly)
    monkeypatch.setattr(vm, "TIME_LIMIT_SECONDS", 0.2)
    monkeypatch.setattr(vm, "MEMORY_LIMIT_BYTES", 1 << 20)
    body = "for _ = 1, 999 do end " + PART + "return {#part[1]}"

    assert computed(body, {"hidden": ["x" * (2 << 20)]}) == [2 << 20]


@pytest.mark.parametrize(
    ("runaway", "cause"),
    [
        ("while true do pcall(function() while true do end end) end", "more than 1 s"),
        ("local s = 'a' while true do s = s .. s end", "64 MiB"),
    ],
)
def test_the_limits_hold_after_a_part_was_loaded(runaway, cause):
    with pytest.raises(fleetcrew.JobError, match=cause):
        computed(PART + f"local _ = #part {runaway}", {"hidden": [1]})
