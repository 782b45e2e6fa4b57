"""The warm VMs of one process."""

import functools
import logging
import os
import queue
from collections.abc import Callable
from typing import TypeVar

from fleetcrew.lua.vm import Vm

T = TypeVar("T")

log = logging.getLogger(__name__)


class Pool:
    def __init__(self, size: int) -> None:
        self._size = size
        # The VM used last is used next, since its cache is the warmest. None is a VM not yet made.
        self._idle: queue.LifoQueue[Vm | None] = queue.LifoQueue()
        for _ in range(size):
            self._idle.put(None)

    def warm(self) -> None:
        for vm in [self._idle.get() for _ in range(self._size)]:
            self._idle.put(vm or _new_vm())

    def use(self, work: Callable[[Vm], T]) -> T:
        """Waits while every VM is in use. Nothing from Lua may outlive `work`."""
        vm = self._idle.get()
        try:
            vm = vm or _new_vm()
            return work(vm)
        finally:
            if vm and not vm.is_sound:
                vm.close()
                vm = None
            self._idle.put(vm)


def _new_vm() -> Vm:
    log.debug("lua.vm_created pid=%d", os.getpid())
    return Vm()


@functools.cache
def shared(size: int) -> Pool:
    return Pool(size)


# A forked child may have inherited a VM, or the pool's lock, in mid-use.
os.register_at_fork(after_in_child=shared.cache_clear)
