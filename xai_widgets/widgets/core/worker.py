"""Runs a widget's computation off the kernel's thread, with progress, stopping and visible errors."""

import atexit
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Literal
from weakref import WeakSet

from xai_widgets.runtime.locks import ProcessLock
from xai_widgets.runtime.work import Monitor, Stopped, checkpoint, monitor, stop_on
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.messages.codec import clean
from xai_widgets.widgets.messages.fields import ForeignText

Update = Callable[[], None]
"""Changes a widget. It is called under the worker's lock, unless its job has been stopped or replaced."""
Job = Callable[[Progress], Iterator[Update]]
"""After a stop it is called again, with the same progress."""

State = Literal["busy", "ready", "paused", "error"]

PATIENCE_SECONDS = 20.0
"""How long a view goes on filling in before it waits for a click on Continue."""
_REPORT_SECONDS = 0.15  # the server drops messages past a thousand a second

_OPENING_SECONDS = 5.0
"""For how long a view that has nothing to show yet goes before those that are filling in."""
_workers: WeakSet["Worker"] = WeakSet()
_workers_lock = ProcessLock()


@dataclass(frozen=True)
class Status:
    """How a widget's work is going."""

    state: State
    message: str
    fraction: float | None


@dataclass(frozen=True)
class Failure(Status):
    message: ForeignText


class NothingToShow(Exception):
    """The view has nothing to draw for this model, which is no fault. It shows the reason instead."""


def failure(error: Exception) -> Failure:
    return Failure("error", clean(str(error)) or type(error).__name__, None)


def status(state: State, message: str = "") -> Status:
    return Status(state, message, None)


class Worker:
    def __init__(self, show_status: Callable[[Status], None], lock: "threading.RLock | None" = None) -> None:
        self.show_status = show_status
        self.lock = lock or threading.RLock()
        """Held while the widget is updated."""
        self._run: _Run | None = None
        self._threads: list[threading.Thread] = []
        with _workers_lock():
            _workers.add(self)

    def start(self, job: Job, *, is_refining: bool = False) -> None:
        """Replaces the running job, whose updates are dropped from now on."""
        self._launch(_Run(self, job, Progress(staged=True), PATIENCE_SECONDS, is_refining))

    @property
    def is_opening(self) -> bool:
        return self._run is not None and self._run.is_opening

    def cancel(self) -> None:
        if self._run is not None:
            self._run.stopped.set()

    def stop(self) -> None:
        with self.lock:
            if self._run is not None and not self._run.is_over:
                self._run.report(status("paused"))
                self.cancel()

    def resume(self) -> None:
        if self._run is not None:
            self._launch(
                _Run(self, self._run.job, self._run.job_progress.copy(), float("inf"), is_refining=False)
            )

    def join(self) -> None:
        while True:
            with self.lock:
                running = [thread for thread in self._threads if thread.is_alive()]
            if not running:
                return
            running[-1].join(0.1)  # in short waits, so that the kernel can be interrupted

    def _launch(self, run: "_Run") -> None:
        with self.lock:
            self.cancel()
            self._run = run
            run.report(status("busy"))
            thread = threading.Thread(target=run.work, name="xai-widgets view", daemon=True)
            self._threads = [*(earlier for earlier in self._threads if earlier.is_alive()), thread]
            thread.start()


def _all_workers() -> list[Worker]:
    with _workers_lock():
        return list(_workers)


def is_any_opening() -> bool:
    """Whether a view has nothing to show yet."""
    return any(worker.is_opening for worker in _all_workers())


@atexit.register
def _end_all() -> None:
    """A thread that is inside a library's native code when Python exits can crash the process."""
    for worker in _all_workers():
        worker.cancel()
    for worker in _all_workers():
        worker.join()


class _Run(Monitor):
    def __init__(
        self, worker: Worker, job: Job, progress: Progress, patience: float, is_refining: bool
    ) -> None:
        self.job = job
        self.job_progress = progress
        self.stopped = threading.Event()
        self.is_over = False
        self._worker = worker
        self._patience = patience
        self._reported_at = 0.0
        self._launched_at = time.monotonic()
        self._is_refining = is_refining

    @property
    def is_opening(self) -> bool:
        is_recent = time.monotonic() - self._launched_at < _OPENING_SECONDS
        return is_recent and not (self._is_refining or self.is_over or self.stopped.is_set())

    def give_way(self) -> None:
        while self._is_refining and is_any_opening():
            if self.stopped.wait(0.02):
                return

    def work(self) -> None:
        monitor.set(self)
        stop_on(self.stopped)
        # Counted from the first real result, so that compiling and reading the model never cause a pause.
        started = None
        try:
            for update in self.job(self.job_progress):
                self._apply(update)
                checkpoint()
                if not self.job_progress.has_more:
                    continue
                self._is_refining = True
                self.give_way()
                if self.job_progress.is_preview:
                    continue
                started = started or time.monotonic()
                if time.monotonic() - started >= self._patience:
                    self.report(status("paused"))
                    return
            self.report(status("ready"))
        except Stopped:
            pass
        except NothingToShow as reason:
            self.report(status("ready", str(reason)))
        except Exception as error:  # under Voila an exception would otherwise leave no trace at all
            self.report(failure(error))

    def report(self, news: Status) -> None:
        self.is_over = news.state != "busy"
        self._reported_at = time.monotonic()
        self._apply(partial(self._worker.show_status, news))

    def announce(self, text: str) -> None:
        self.report(status("busy", text))

    @contextmanager
    def progress(self, label: str, total: int) -> Iterator[Callable[[], object]]:
        done = 0

        def advance() -> None:
            nonlocal done
            done += 1
            if time.monotonic() - self._reported_at > _REPORT_SECONDS:
                self.report(Status("busy", label, done / total))

        yield advance

    def _apply(self, update: Update) -> None:
        with self._worker.lock:
            if not self.stopped.is_set():
                update()
