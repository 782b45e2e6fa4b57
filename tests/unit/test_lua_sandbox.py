import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import fleetcrew
from fleetcrew.lua import values
from tests.support.scripts import RUNAWAYS, computed

GLOBALS = """_G _VERSION assert collectgarbage dofile error getfenv getmetatable ipairs load
loadfile loadstring math module newproxy next os pairs pcall print rawequal rawget rawset require
select setfenv setmetatable string table tonumber tostring type unpack xpcall ReflectStatus"""


def failure(body):
    with pytest.raises(fleetcrew.JobError) as raised:
        computed(body)
    assert raised.value.code == "ScriptError"
    return str(raised.value)


@pytest.mark.parametrize("name", RUNAWAYS)
def test_a_runaway_script_fails_and_the_next_one_is_right(name):
    body, cause = RUNAWAYS[name]

    assert re.search(cause, failure(body))
    assert computed("return {6 * 7}") == [42]


def test_a_script_reaches_only_functions_tables_and_text_of_the_sandbox():
    found = computed("""
        local names, types = {}, {}
        for name in pairs(_G) do names[#names + 1] = name end
        for _, library in ipairs({_G, os, string, table, math, require('kube')}) do
          for _, value in pairs(library) do types[type(value)] = true end
        end
        local _, caught = pcall(require('kube').resourceAdd, print)
        local clock = {}
        for name in pairs(os) do clock[#clock + 1] = name end
        return {names = names, types = types, caught = type(caught), os = clock,
                env = type(_ENV)}""")

    assert sorted(found["names"]) == sorted(GLOBALS.split())
    assert found["types"].keys() == {"function", "table", "string", "number"}
    assert (found["caught"], found["os"], found["env"]) == ("string", ["date", "time"], "nil")


@pytest.mark.parametrize(
    "body",
    [
        "require('io')",
        "require('python')",
        "dofile('settings.lua')",
        "load('return 1')",
        "getmetatable('')",
        "string.dump(print)",
        "('x'):rep(9)",
    ],
)
def test_what_could_leave_the_sandbox_raises(body):
    assert re.search("not available|not found", failure(body))


def test_nothing_that_a_run_changes_reaches_another_under_16_threads():
    body = """
        local kube = require('kube')
        local seen = {
          leak == nil, string.leak == nil, ('').leak == nil, kube.leak == nil, os.leak == nil,
          ('a'):upper() == 'A', type(error) == 'function', math.pi > 3, #obj.spec.list == 1,
        }
        local mine = obj.spec.number
        leak, string.leak, kube.leak, os.leak, math.pi, error = mine, mine, mine, mine, 0, nil
        string.upper = string.lower
        table.insert(obj.spec.list, mine)
        table.insert = nil
        for _ = 1, 2000 do seen[1] = seen[1] and leak == mine and ('').leak == mine end
        if mine % 5 == 0 then local fails = nil + 1 end
        return seen"""
    shared = [0]

    def run(number):
        try:
            return computed(body, {"number": number, "list": shared})
        except fleetcrew.JobError as error:
            return "arithmetic" in str(error)

    with ThreadPoolExecutor(16) as threads:
        results = list(threads.map(run, range(800)))

    assert results == [True if number % 5 == 0 else [True] * 9 for number in range(800)]


def test_a_script_that_other_threads_keep_waiting_is_not_blamed():
    body = "for _ = 1, 60 do obj.sum = require('kube').resourceAdd(obj.sum, '100m') end return obj"
    done = threading.Event()

    def hog():
        while not done.is_set():
            sum(range(1000))

    with ThreadPoolExecutor(3) as threads:
        for _ in range(3):
            threads.submit(hog)
        try:
            assert computed(body)["sum"] == "6"
        finally:
            done.set()


def test_reading_a_result_is_limited_by_its_work_and_not_by_waiting(monkeypatch):
    monkeypatch.setattr(values, "_MAX_READ_SECONDS", 0.1)
    many_walks = """
        local emptied, result = {}, {}
        for i = 1, 200000 do emptied[i] = true end
        for i = 1, 200000 do emptied[i] = nil end
        for i = 1, 100000 do result[i] = emptied end
        return result"""
    assert "s to read" in failure(many_walks)

    lua_type = values.lua_type
    monkeypatch.setattr(values, "lua_type", lambda value: time.sleep(0.01) or lua_type(value))
    assert computed("local t = {} for i = 1, 64 do t[i] = {1} end return t") == [[1]] * 64


def test_a_seed_holds_for_one_run_only():
    seeded = "math.randomseed(7) return {math.random(1e9), math.random(1e9)}"

    assert computed(seeded) == computed(seeded)
    computed("math.randomseed(7) return {}")
    assert computed("return {math.random(1e9), math.random(1e9)}") != computed(seeded)


@pytest.mark.parametrize(
    "statement",
    [
        "local a = nil + 1",
        "error('plain', 0)",
        "error({})",
        "({})[nil] = 1",
        "return string.find(nil)",
        "return require('kube').resourceAdd(1)",
        "for _ in pairs(nil) do end",
        "while true do end",
        "a = = 1",
    ],
)
def test_an_error_names_the_customization_and_the_line(statement):
    message = failure(f"local text = [[\n]] --[[\n]];\n{statement}")

    assert message.startswith("customization 'mine': luaScript:4: ")
    assert "fleetcrew" not in message
