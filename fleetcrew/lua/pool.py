"""The warm VMs of one process."""

import functools
import logging
import os
import queue
from collections.abc import Callable
from typing import Any, TypeVar

from fleetcrew.lua.vm import Vm

T = TypeVar("T")

log = logging.getLogger(__name__)


class Pool:
    def __init__(self, size: int) -> None:
        self._size = size
        self._idle: list[Vm] = []  # the one used last is used next, since its cache is the warmest
        self._turns: queue.SimpleQueue[None] = queue.SimpleQueue()  # a semaphore, but in C
        for _ in range(size):
            self._turns.put(None)

    def warm(self) -> None:
        """For the start of a process, before any use."""
        self._idle += [_new_vm() for _ in range(self._size - len(self._idle))]

    def use(self, work: Callable[..., T], *arguments: Any) -> T:
        """Call `work` with a VM, once one is free. Nothing from Lua may outlive the call."""
        self._turns.get()
        try:
            vm = self._take()
            try:
                return work(vm, *arguments)
            finally:
                if vm.is_sound:
                    self._idle.append(vm)
                else:
                    vm.close()
        finally:
            self._turns.put(None)

    def _take(self) -> Vm:
        try:
            return self._idle.pop()
        except IndexError:
            return _new_vm()


def _new_vm() -> Vm:
    log.debug("lua.vm_created pid=%d", os.getpid())
    return Vm()


@functools.cache
def shared(size: int) -> Pool:
    return Pool(size)


# A forked child may have inherited a VM, or the pool's lock, in mid-use.
os.register_at_fork(after_in_child=shared.cache_clear)
