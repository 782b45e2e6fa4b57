"""One sandboxed VM, with its cache of compiled scripts. For one thread at a time."""

import functools
import logging
import re
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from importlib import resources
from typing import Any, NamedTuple

from lupa.lua52 import LuaError, LuaMemoryError, LuaRuntime

from fleetcrew.errors import JobError
from fleetcrew.lua import arguments, kube_library, os_library, rewrite, values
from fleetcrew.lua.arguments import Arguments
from fleetcrew.lua.values import script_error

TIME_LIMIT_SECONDS = 1
MEMORY_LIMIT_BYTES = 64 << 20
# A Kubernetes object cannot be much larger, and compiling is outside the time limit.
MAX_SCRIPT_CHARACTERS = 1 << 20
# A search that could take more steps than this, some tens of milliseconds, is matched in Lua.
MAX_STEPS_IN_C = 5_000_000

_STARVED_GRACE_SECONDS = 20
_CACHED_SCRIPTS = 256
_CACHED_CHARACTERS = 2 * MAX_SCRIPT_CHARACTERS
_COLLECT_ABOVE_BYTES = 16 << 20
_MAX_MESSAGE_BYTES = 1000
_MODULES = (
    "order",
    "guard",
    "deferred",
    "text",
    "matcher",
    "strings",
    "tables",
    "maths",
    "sandbox",
)
_SCRIPT_NAME = "luaScript"
_OWN_POSITION = re.compile(r"^fleetcrew:\d+: ")
_BREACHES = {
    b"time": f"the script ran for more than {TIME_LIMIT_SECONDS} s",
    b"memory": f"the script needs more than {MEMORY_LIMIT_BYTES >> 20} MiB of memory",
}

log = logging.getLogger(__name__)


@functools.cache
def _source(module: str) -> bytes:
    return (resources.files(__package__) / "scripts" / f"{module}.lua").read_bytes()


def _deny_attributes(*_: Any) -> Any:
    raise AttributeError("scripts cannot reach Python")


class _Script(NamedTuple):
    run: Any
    words: frozenset[str]
    defers: bool


class Vm:
    def __init__(self) -> None:
        self.is_sound = True
        """False once a run has broken a limit. The pool then replaces the VM."""
        self._compiled: OrderedDict[str, _Script] = OrderedDict()
        self._cached_characters = 0
        self._arguments: Arguments | None = None
        self._now = self._deadline = self._paused_at = self._paused_at_cpu = 0.0
        self._cpu_at_first_look: float | None = None
        self._memory_limit = 0
        self._lua: Any = LuaRuntime(
            encoding=None,
            register_eval=False,
            register_builtins=False,
            attribute_filter=_deny_attributes,
            unpack_returned_tuples=True,
            max_memory=0,
        )
        host, modules = self._lua.table_from(self._host(), recursive=True), self._lua.table()
        for name in _MODULES:
            chunk = self._lua.compile(_source(name), name=b"=fleetcrew", mode=b"t")
            modules[name.encode()] = chunk(host, modules)
        self._compile = modules[b"sandbox"][b"compile"]

    def close(self) -> None:
        """Lua and Python refer to each other, so without this its memory would linger."""
        vars(self).clear()

    def check(self, source: str) -> None:
        """Raise the script's syntax error, if it has one."""
        self._script(source)

    def call(self, source: str, entry: str, given: Sequence[Any], now: float) -> tuple[Any, Any]:
        """Run a script's top level, then its function `entry`. Gives the first two Lua values."""
        script = self._script(source)
        passed = self._arguments = Arguments(self._lua, given, script.words, defers=script.defers)
        self._memory_limit = self._lua.get_memory_used(True) + MEMORY_LIMIT_BYTES
        self._now, self._deadline = now, time.monotonic() + TIME_LIMIT_SECONDS
        self._cpu_at_first_look, self.is_sound = None, False
        self._lua.set_max_memory(self._memory_limit, True)
        try:
            answer = script.run(entry.encode(), passed.stand_ins, *passed.loaded)
        except LuaError as error:  # a limit was reached just as the script ended
            self._lua.set_max_memory(0)
            answer = False, b"memory" if isinstance(error, LuaMemoryError) else b"time", None, None
        if self._lua.get_memory_used(True) > _COLLECT_ABOVE_BYTES:
            self._lua.gccollect()
        if answer[0]:
            self.is_sound = True
            return answer[1], answer[2]
        self._arguments = None
        _, breach, problem, line = answer
        message = _BREACHES[breach] if breach else _message(problem)
        self.is_sound = not breach and "stack overflow" not in message
        has_line = message.startswith(f"{_SCRIPT_NAME}:")
        raise script_error(message if has_line or not line else f"{_SCRIPT_NAME}:{line}: {message}")

    def reader(self, references: Sequence[Any]) -> values.Reader:
        """For the values of the last call. The VM then no longer holds that call's arguments."""
        passed, self._arguments = self._arguments, None
        assert passed
        return values.Reader(passed.original, references)

    def _script(self, source: str) -> _Script:
        if (script := self._compiled.get(source)) is not None:
            self._compiled.move_to_end(source)
            return script
        if len(source) > MAX_SCRIPT_CHARACTERS:
            raise script_error(f"the script is longer than {MAX_SCRIPT_CHARACTERS:,} characters")
        plain, chunk, words = rewrite.rewrite(source)
        run, problem = self._compile(*map(self._to_lua, (plain, chunk, dict.fromkeys(words, True))))
        if run is None:
            raise script_error(_message(problem))
        script = self._compiled[source] = _Script(run, words, arguments.may_defer(source, words))
        self._cached_characters += len(source)
        while len(self._compiled) > _CACHED_SCRIPTS or self._cached_characters > _CACHED_CHARACTERS:
            self._cached_characters -= len(self._compiled.popitem(last=False)[0])
        return script

    def _to_lua(self, value: Any) -> Any:
        return arguments.load(self._lua, value)

    def _load_deferred(self) -> Any:
        """Arguments count against neither limit, however late they are loaded."""
        assert self._arguments
        self._paused_at, self._paused_at_cpu = time.monotonic(), time.thread_time()
        used = self._lua.get_memory_used(True)
        parts = self._arguments.load_deferred()
        self._memory_limit += self._lua.get_memory_used(True) - used
        return parts

    def _resume_clock(self) -> None:
        self._deadline += time.monotonic() - self._paused_at
        if self._cpu_at_first_look is not None:
            self._cpu_at_first_look += time.thread_time() - self._paused_at_cpu

    def _is_late(self) -> bool:
        """A run that was mostly kept waiting by other threads is not to blame, up to a point."""
        if self._cpu_at_first_look is None:
            self._cpu_at_first_look = time.thread_time()
        overdue = time.monotonic() - self._deadline
        has_worked = time.thread_time() - self._cpu_at_first_look > TIME_LIMIT_SECONDS / 2
        return overdue > (0 if has_worked else _STARVED_GRACE_SECONDS)

    def _host(self) -> dict[bytes, Any]:
        clock: dict[str, Callable[..., Any]] = {
            "time": lambda *given: os_library.time(self._now, *given),
            "date": lambda *given: os_library.date(self._now, *given),
        }
        return {
            b"script_name": f"={_SCRIPT_NAME}".encode(),
            b"max_message_bytes": _MAX_MESSAGE_BYTES,
            b"max_steps_in_c": MAX_STEPS_IN_C,
            b"is_late": self._is_late,
            b"load_deferred": self._load_deferred,
            b"resume_clock": self._resume_clock,
            b"lift": functools.partial(self._lua.set_max_memory, 0),
            b"restore": lambda: self._lua.set_max_memory(self._memory_limit, True),
            b"print": self._callback("print", lambda text: log.debug("script printed %r", text)),
            b"os": {k.encode(): self._callback(f"os.{k}", f) for k, f in clock.items()},
            b"kube": {
                name.encode(): self._callback(f"kube.{name}", function)
                for name, function in kube_library.FUNCTIONS.items()
            },
        }

    def _callback(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """A raised exception would reach the script as a Python object, so text goes instead."""

        def call(*given: Any) -> tuple[bool, Any]:
            assert self._arguments
            try:
                reader = values.Reader(self._arguments.original)
                return True, self._to_lua(function(*map(reader.read, given)))
            except (JobError, ValueError, ArithmeticError) as error:
                return False, f"{name}: {error}".encode(errors="replace")

        return call


def _message(problem: Any) -> str:
    if not isinstance(problem, bytes):
        is_number = values.type_name(problem) == "number"
        return (
            str(problem) if is_number else f"the script raised a {values.type_name(problem)} value"
        )
    return _OWN_POSITION.sub("", problem[:_MAX_MESSAGE_BYTES].decode(errors="replace"))
