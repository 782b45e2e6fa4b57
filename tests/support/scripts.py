"""Requests that run a Lua script."""

import fleetcrew
from fleetcrew.jobs.interpret.operations import OPERATIONS

TYPE = {"apiVersion": "test.example/v1", "kind": "Thing"}


def customization(operation, source, name="mine", target=TYPE):
    return {
        "apiVersion": "config.karmada.io/v1alpha1",
        "kind": "ResourceInterpreterCustomization",
        "metadata": {"name": name},
        "spec": {
            "target": target,
            "customizations": {OPERATIONS[operation].script_key: {"luaScript": source}},
        },
    }


def request(operation, body, spec=None, **fields):
    """`body` becomes the operation's function, with the arguments `obj` and `other`."""
    source = f"function {OPERATIONS[operation].function}(obj, other) {body}\nend"
    scripts = [customization(operation, source)]
    return {
        "operation": operation,
        "object": TYPE | {"spec": spec},
        "customizations": scripts,
        **fields,
    }


def ask(operation, body, spec=None, **fields):
    return fleetcrew.run("interpret", request(operation, body, spec, **fields))


def computed(body, spec=None, **fields):
    return ask("InterpretStatus", body, spec, **fields)["rawStatus"]


FOREVER = "function() while true do end end"
LONG_TEXT = "local s = 'a' for _ = 1, 19 do s = s .. s end"
RUNAWAYS = {
    "loop": ("while true do end", "more than 1 s"),
    "loop in pcall": (f"while true do pcall({FOREVER}) end", "more than 1 s"),
    "loop in xpcall": (f"while true do xpcall({FOREVER}, {FOREVER}) end", "more than 1 s"),
    "loop in a handler": (f"xpcall(error, {FOREVER}) return {{}}", "more than 1 s"),
    "loop in a comparison": (f"table.sort({{1, 2}}, {FOREVER})", "more than 1 s"),
    "loop of callbacks": (
        "while true do pcall(require('kube').resourceAdd, 'x') end",
        "more than 1 s",
    ),
    "backtracking": (f"{LONG_TEXT} s:match('(a*)a*a*a*b')", "more than 1 s"),
    "backtracking gmatch": (f"{LONG_TEXT} for _ in s:gmatch('a-a-b') do end", "more than 1 s"),
    "optional items": (
        f"{LONG_TEXT} local p = 'a?' for _ = 1, 6 do p = p .. p end s:sub(1, 64):find(p .. 'b')",
        "more than 1 s",
    ),
    "plain search": (f"{LONG_TEXT} s:find(s:sub(1, 250000) .. 'b', 1, true)", "more than 1 s"),
    "doubling text": ("local s = 'a' while true do s = s .. s end", "64 MiB"),
    "memory in pcall": (
        "pcall(function() local s = 'a' while true do s = s .. s end end) return {}",
        "64 MiB",
    ),
    "memory among callbacks": (
        f"{LONG_TEXT} local t = {{}} while true do t[#t + 1] = {{os.date('*t'), s .. #t}} end",
        "64 MiB",
    ),
    "recursion": (
        "local function f() return 1 + f() end f()",
        "stack overflow|64 MiB|more than 1 s",
    ),
    "recursion through C": (
        "local function f() error(select(2, pcall(f)), 0) end f()",
        "stack overflow",
    ),
    "cycle": ("local t = {} t.a = t t.b = t return t", "cycle"),
    "cycle given to kube": (
        "local t = {} t.spec = t require('kube').accuratePodRequirements(t)",
        "cycle",
    ),
    "shared parts": ("local t = {1} for _ = 1, 60 do t = {t, t} end return t", "larger than"),
    "shared text": (
        f"{LONG_TEXT} local t = {{}} for i = 1, 99999 do t[i] = s end return t",
        "larger than",
    ),
}
