"""Scripts mean here what they mean in gopher-lua."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lupa.lua52 import LuaRuntime

from fleetcrew import JobError
from fleetcrew.lua import vm
from tests.support.scripts import TYPE, ask, computed

KEYS = """local function keys(t)
  local all = {} for k in pairs(t) do all[#all + 1] = k end return all
end"""


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("8 / 4 .. ''", "2"),
        ("tostring(2 ^ 62), tostring(0.1 + 0.2)", ["4611686018427387904", "0.30000000000000004"]),
        (r"'\d\x41\z\65\\n'", "dx41zA\\n"),
        (
            "tonumber(' 0x10 '), tonumber('2.5e1'), tonumber('11', 2), tonumber('2e1') == nil",
            [16, 25, 3, True],
        ),
        (
            "string.format('%d %5.1f %v %s %%', -2.9, 1, nil, 1e15)",
            "-2   1.0 nil 1000000000000000 %",
        ),
        (
            "math.mod(-1, 3), math.fmod(-1, 3), math.log10(1000), math.huge < 1 / 0",
            [2, -1, 3, True],
        ),
        ("table.concat({1, 'b', 2.5}, '-', 2), table.maxn({[7] = 1})", ["b-2.5", 7]),
        ("table.remove({}, 3) == nil, table.remove({4, 5}, 1)", [True, 4]),
        ("(function(...) return arg.n + arg[2] end)(5, 6)", 8),
        ("select(2, xpcall(function() error('a', 0) end, function(e) return e .. 'b' end))", "ab"),
        (
            "os.time(), os.time({year = 2025, month = 13, day = 2, hour = 0})",
            [1767605400, 1767312000],
        ),
        (
            "os.date('%A %b %F %X %I%p %z %%'), os.date('*t', 0).wday",
            ["Monday Jan 2026-01-05 09:30:00 09AM +0000 %", 5],
        ),
        (
            "string.format('%t %x %d', true, -255, nil), math.ceil(-0.5) .. ''",
            ["true -ff %!d(nil)", "0"],
        ),
        ("table.concat({'a', 'b'}, ',', 0, 5), table.remove({4, 5}, -1)", ["a,b", 5]),
        (
            "(function() local function find(n) if n > 0 then return find(n - 1) end return 0 end\n"
            "return find(6e5) end)()",
            0,
        ),
        ("'\\255'", "\ufffd"),
    ],
)
def test_expressions(expression, value):
    found = computed(f"return {{{expression}}}", now="2026-01-05T10:30:00+01:00")

    assert found == (value if isinstance(value, list) else [value])


def test_pairs_gives_numbers_ascending_and_then_keys_as_first_written():
    found = computed(
        f"""{KEYS}
        local function fails() return pcall(function() return {{m = 1, z = 1, q = error()}} end) end
        local t = {{z = 1, [9] = 1, ['k' .. 1] = {{y = 1, x = 1}}, gone = nil,
                    a = fails(), m = 1, 'one'}}
        t.z = nil t.b = 1 t.gone = 1 t.z = 2 t[-1] = 1
        obj.spec.c = 1
        return {{keys(t), keys(t.k1), keys(obj.spec)}}""",
        {"b": 1, "B": 1, "d": 1},
    )

    assert found == [[-1, 1, 9, "z", "k1", "a", "m", "b", "gone"], ["y", "x"], ["B", "b", "c", "d"]]


@given(st.lists(st.integers(0, 5), min_size=1, max_size=40))
def test_sorting_is_stable_and_takes_any_comparison(numbers):
    records = [[number, position] for position, number in enumerate(numbers)]
    body = """table.sort(obj.spec.records, function(a, b) return a[1] < b[1] end)
        table.sort(obj.spec.numbers, function(a, b) return a <= b end) return obj.spec"""

    found = computed(body, {"records": records, "numbers": numbers})

    assert found == {"records": sorted(records), "numbers": sorted(numbers)}


scalars = st.booleans() | st.integers(-(2**53), 2**53) | st.floats(-1e9, 1e9) | st.text()
json_values = st.recursive(
    scalars | st.none(), lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=3), inner)
)


def without_nulls_and_empties(value):
    if not isinstance(value, dict | list):
        return value
    entries = value.items() if isinstance(value, dict) else enumerate(value)
    present = {key: item for key, item in entries if item is not None}
    cleaned = {key: without_nulls_and_empties(item) for key, item in present.items()}
    kept = {key: item for key, item in cleaned.items() if item is not None}
    return None if not present else kept if isinstance(value, dict) else list(kept.values())


@given(json_values)
def test_without_a_reference_json_loses_only_nulls_and_empty_tables(value):
    returned = ask("AggregateStatus", "return obj", value)["object"]

    assert returned == without_nulls_and_empties(TYPE | {"spec": value})


@given(
    st.sampled_from([{}, []]).flatmap(
        lambda empty: st.recursive(
            scalars | st.just(empty),
            lambda inner: (
                st.lists(inner, min_size=1) | st.dictionaries(st.text(), inner, min_size=1)
            ),
        )
    )
)
def test_with_itself_as_the_reference_json_comes_back_whole(value):
    assert ask("ReviseReplica", "return obj", value, replicas=1)["object"] == TYPE | {"spec": value}


# Programs are built with `~` wherever a blank, a comment or a line break may stand.
ATOMS = [
    "1",
    "0xE",
    "2e+1",
    ".5",
    "true",
    "v",
    "_v",
    "__made",
    "'}{'",
    '"\\"--\\\\"',
    "'\\\n'",
    "'\\65\\t'",
]
ATOMS += ["[[ { a = ]]", "[=[\n]] \\x ' ]=]", "#'return'", "v==1", "select('#',~nil,~...)"]
BLANKS = [" ", "\n", "\r\n", " -- { '\n", " --[[ } \n ]] ", " --[==[ ]] end ]==]"]
FIELDS = ["{}", "a~=~{}", "format~=~{}", "[~'k'~..~type({})~]~=~1", "[ [[s]] ]={}", "two()"]
FORMS = [
    "id~{{~{}~}}",
    "o:pick~{{{}}}",
    "(~{}~)",
    "curry{{}}~{{{}}}",
    "curry''{{{}}}",
    "(function(...)~local a,~b~=~{},~2;~c~=~3;~return~a~end)()",
    "(function(...)~if v then~return~string.format('%s',~type({}));~else~return~end~end)()",
    "(function(...)~local t~=~{{}}~(id)(t)~repeat~t[1]~=~{}~until~true~return t~end)()",
    "select(2,~pcall(function(...)~local _~=~{}~error('here')~end))",
    "select(2,~pcall(function(...)~return~{{~a~=~1,~{},~b~=~nil~+~1}}~end))",
]
PRELUDE = """local v, _v, __made = 1, 2, 3 local function id(...) return ... end
local function two() return 1, 2 end local function curry() return id end
local o = {pick = function(self, t) return t end}
function main(...) return """


def constructors(inner):
    field = st.builds(str.format, st.sampled_from(FIELDS), inner)
    parts = st.tuples(st.lists(field, max_size=3), st.sampled_from([",~", ";"]), st.booleans())
    return parts.map(lambda p: "{~" + p[1].join(p[0]) + (p[1] if p[0] and p[2] else "") + "~}")


expressions = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: constructors(inner) | st.builds(str.format, st.sampled_from(FORMS), inner),
    max_leaves=12,
)


def comparable(value):
    if hasattr(value, "items"):
        return {key: comparable(item) for key, item in value.items()}
    return value


@pytest.fixture(scope="module")
def sandbox():
    return vm.Vm()


@settings(max_examples=400)
@given(expressions, st.randoms())
def test_rewriting_changes_neither_values_nor_error_lines(sandbox, expression, dice):
    source = PRELUDE + "".join(dice.choice(BLANKS) if c == "~" else c for c in expression) + " end"
    plain = LuaRuntime(encoding=None)
    plain.execute(source.encode(), name=b"=luaScript")

    assert comparable(sandbox.call(source, "main", [], 0)[0]) == comparable(
        plain.globals()[b"main"]()
    )


SEARCH = """function main(subject, pattern, from)
  local all = {}
  for a, b in string.gmatch(subject, pattern) do all[#all + 1] = {a, b} end
  return {all, {string.find(subject, pattern, from)}, {string.match(subject, pattern, from)},
          {string.find(subject, pattern, from, true)}}
end"""
ITEMS = [
    "a",
    "b",
    ".",
    "%a",
    "%D",
    "[ab]",
    "[^a]",
    "[]a]",
    "[%]1-3]",
    "%(",
    "^",
    "$",
    "]",
    "%b()",
    "%f[%w]",
    "()",
]
items = st.builds(
    str.__add__, st.sampled_from(ITEMS), st.sampled_from(["", "", "*", "+", "-", "?"])
)
sequences = st.lists(items, max_size=3).map("".join)
patterns = sequences | st.builds(
    "{}({}){}{}".format, sequences, sequences, sequences, st.sampled_from(["", "%1"])
)


@pytest.fixture(scope="module")
def always_in_lua():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vm, "MAX_STEPS_IN_C", -1)
        return vm.Vm()


@settings(max_examples=600)
@given(st.text("ab1()]^$ ", max_size=9), patterns, st.integers(-12, 12))
def test_the_matcher_in_lua_agrees_with_the_one_in_c(always_in_lua, subject, pattern, start):
    plain = LuaRuntime(encoding=None)
    plain.execute(SEARCH.encode())
    expected = plain.globals()[b"main"](subject.encode(), pattern.encode(), start)

    found, _ = always_in_lua.call(SEARCH, "main", [subject, pattern, start], 0)

    assert comparable(found) == comparable(expected)


@pytest.mark.parametrize(
    "source", ["end)() do (function()", "x = {", "x = }", "return )", "x = 'a", "--[[ x"]
)
def test_rewriting_makes_no_broken_script_valid(sandbox, source):
    with pytest.raises(JobError, match="luaScript:1:"):
        sandbox.check(source)
