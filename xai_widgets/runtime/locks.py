"""Locks that a forked process finds free, though the thread that held them in its parent does not exist there."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from numba.core.compiler_lock import global_compiler_lock


class ProcessLock:
    """A re-entrant lock of which each process has its own. Use it as ``with lock():``."""

    def __init__(self) -> None:
        self._by_process: dict[int, threading.RLock] = {}

    def __call__(self) -> threading.RLock:
        return self._by_process.setdefault(os.getpid(), threading.RLock())


_model_lock = ProcessLock()
is_inside_model: ContextVar[bool] = ContextVar("is_inside_model", default=False)


@contextmanager
def calling_model() -> Iterator[None]:
    """One call of a user's model at a time.

    The lock is shared by all explainers, since nothing shows that two functions use the same model or buffer.
    """
    with _model_lock():
        token = is_inside_model.set(True)
        try:
            yield
        finally:
            is_inside_model.reset(token)


if os.name == "posix":
    # A fork waits for a kernel that a view is compiling, or the child could never compile one.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
