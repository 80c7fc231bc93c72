"""Runs a widget's computation off the kernel's thread, with progress, stopping and visible errors."""

import atexit
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, TypeVar
from weakref import WeakSet

from xai_widgets.context.context import Context
from xai_widgets.runtime.work import Monitor, Stopped, checkpoint, monitor, stop_on

Job = Callable[[], Iterator[dict[str, Any]]]
"""Yields trait values as they become known. Called again after a stop, it takes up where it left off."""

Part = TypeVar("Part")

UNASKED_SECONDS = 20.0
"""How long a view goes on filling in before it waits for a click on Continue."""
_STAGE_SECONDS = 3.0
_REPORT_SECONDS = 0.15  # the server drops messages past a thousand a second

_workers: WeakSet["Worker"] = WeakSet()


is_unattended = ContextVar("is_unattended", default=False)


@contextmanager
def unattended() -> Iterator[None]:
    """Widgets that are made in here have no page, and compute only when they are told to `finish`."""
    token = is_unattended.set(True)
    try:
        yield
    finally:
        is_unattended.reset(token)


class Worker:
    def __init__(self, deliver: Callable[[dict[str, Any]], None]) -> None:
        self._deliver = deliver
        self.lock = threading.RLock()
        """Held while a reply is delivered."""
        self._run: _Run | None = None
        self._threads: list[threading.Thread] = []
        self._waiting: Job | None = None
        _workers.add(self)

    def start(self, job: Job, patience: float | None = None) -> None:
        """Replaces the running job, whose replies are dropped from now on."""
        if is_unattended.get():
            self._waiting = job
            return
        with self.lock:
            self.cancel()
            self._run = run = _Run(
                job, self._deliver, self.lock, UNASKED_SECONDS if patience is None else patience
            )
            run.report("busy")
            self._threads = [thread for thread in self._threads if thread.is_alive()]
            self._threads.append(threading.Thread(target=run.work, name="xai-widgets view", daemon=True))
            self._threads[-1].start()

    def finish(self, is_enough: Callable[[], bool]) -> None:
        """Does the waiting job on this thread, and any that it leads to."""
        while self._waiting is not None and not is_enough():
            job = self._waiting
            self._waiting = None
            for traits in job():
                traits.pop("more", None)
                self._deliver(traits)

    def cancel(self) -> None:
        if self._run is not None:
            self._run.stopped.set()

    def stop(self) -> None:
        with self.lock:
            if self._run is not None and not self._run.finished:
                self._run.report("paused")
                self.cancel()

    def resume(self) -> None:
        if self._run is not None:
            self.start(self._run.job, patience=float("inf"))

    def join(self) -> None:
        while True:
            with self.lock:
                running = [thread for thread in self._threads if thread.is_alive()]
            if not running:
                return
            running[-1].join(0.1)  # in short waits, so that the kernel can be interrupted


@atexit.register
def _end_all() -> None:
    """A thread that is inside a library's native code when Python exits can crash the process."""
    for worker in list(_workers):
        worker.cancel()
    for worker in list(_workers):
        worker.join()


class _Run(Monitor):
    def __init__(
        self, job: Job, deliver: Callable[[dict[str, Any]], None], lock: threading.RLock, patience: float
    ) -> None:
        self.job = job
        self.stopped = threading.Event()
        self.finished = False
        self._deliver = deliver
        self._lock = lock
        self._patience = patience
        self._reported = 0.0

    def work(self) -> None:
        monitor.set(self)
        stop_on(self.stopped)
        started = time.monotonic()
        try:
            for traits in self.job():
                more = traits.pop("more", False)
                self._send(traits)
                checkpoint()
                if more and time.monotonic() - started > self._patience:
                    return self.report("paused")
            self.report("ready")
        except Stopped:
            pass
        except Exception as error:  # under Voila an exception would otherwise leave no trace at all
            self.report("error", str(error) or type(error).__name__)

    def report(self, state: str, message: str = "", fraction: float | None = None) -> None:
        self.finished = state != "busy"
        self._reported = time.monotonic()
        self._send({"_status": {"state": state, "message": message, "fraction": fraction}})

    def announce(self, text: str) -> None:
        self.report("busy", text)

    @contextmanager
    def progress(self, label: str, total: int) -> Iterator[Callable[[], object]]:
        done = 0

        def advance() -> None:
            nonlocal done
            done += 1
            if time.monotonic() - self._reported > _REPORT_SECONDS:
                self.report("busy", label, done / total)

        yield advance

    def _send(self, traits: dict[str, Any]) -> None:
        with self._lock:
            if not self.stopped.is_set():
                self._deliver(traits)


class Filling(Generic[Part]):
    """Computes rows in stages that grow, so that a view can start on a sample."""

    def __init__(self, context: Context, total: int, first: int, compute: Callable[[slice], Part]) -> None:
        self._total = total
        self._next = total if is_unattended.get() else first
        self._compute = compute
        self._is_cached = context.cache is not None
        self.parts: list[Part] = []
        self.done = 0

    @property
    def more(self) -> bool:
        return self.done < self._total

    def stages(self) -> Iterator[None]:
        if not self.more:  # it was stopped after the sums but before they were sent
            yield
        while self.more:
            started = time.monotonic()
            stop = min(self._total, self.done + self._next)
            self.parts.append(self._compute(slice(self.done, stop)))
            pace = (stop - self.done) / max(time.monotonic() - started, 1e-3)
            # A cache knows a stage by its rows, so these must not depend on the clock.
            size = stop if self._is_cached else min(int(pace * _STAGE_SECONDS), 20 * stop)
            # A stage never shrinks, or a high cost per call would wear it down to single rows.
            self.done = stop
            self._next = max(self._next, size)
            yield
