"""Locks that a forked child finds free, though another thread of its parent held them."""

import os
import threading
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

_repairs: WeakKeyDictionary[Any, Callable[[], None] | None] = WeakKeyDictionary()


def new_lock(*, reentrant: bool = False, repair: Callable[[], None] | None = None) -> Any:
    """In such a child, `repair` is called too. It must not keep the lock's owner alive."""
    lock = threading.RLock() if reentrant else threading.Lock()
    _repairs[lock] = repair
    return lock


def _free_all() -> None:
    for lock, repair in list(_repairs.items()):
        if lock.acquire(blocking=False):
            lock.release()
            continue
        lock._at_fork_reinit()
        if repair:
            repair()


os.register_at_fork(after_in_child=_free_all)
