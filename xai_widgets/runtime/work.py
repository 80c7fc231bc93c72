"""Long work in blocks: threads, progress and stopping."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TextIO, TypeVar

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from tqdm import tqdm

from xai_widgets.runtime.locks import is_inside_model

Block = TypeVar("Block")
Outcome = TypeVar("Outcome")
Shared = TypeVar("Shared")


class Stopped(BaseException):
    """The work is no longer wanted. Like KeyboardInterrupt, it passes through ``except Exception``."""


def is_served() -> bool:
    """Voila shows a cell's output only when it is done, and would print every state of a bar as a line."""
    return "VOILA_BASE_URL" in os.environ


def _stream() -> TextIO:
    """Jupyter gives whatever goes to stderr a pink band, which stays after a bar has been erased."""
    return sys.stdout if "ipykernel" in sys.modules else sys.stderr


class Monitor:
    """Where work reports to. This one prints; a view's worker installs its own in `monitor`."""

    def announce(self, text: str) -> None:
        if not is_served():
            print(text, file=_stream())

    def give_way(self) -> None:
        """Waits while more urgent work needs the model."""

    @contextmanager
    def progress(self, label: str, total: int) -> Iterator[Callable[[], object]]:
        with tqdm(
            desc=label, total=total, delay=2, leave=False, unit="block", file=_stream(), disable=is_served()
        ) as bar:
            yield bar.update


monitor: ContextVar[Monitor] = ContextVar("monitor", default=Monitor())  # noqa: B039 (it has no state)
_stop_flags: ContextVar[tuple[threading.Event, ...]] = ContextVar("stop_flags", default=())


def stop_on(flag: threading.Event) -> None:
    """Makes `checkpoint` raise in this context once the flag is set."""
    _stop_flags.set((*_stop_flags.get(), flag))


def checkpoint() -> None:
    if any(flag.is_set() for flag in _stop_flags.get()):
        raise Stopped


def spans(count: int, most: int, multiple_of: int = 1) -> list[slice]:
    """Cuts ``range(count)`` into near-equal slices of at most `most`."""
    pieces = -(-count // max(most, 1))
    pieces = min(count, -(-pieces // multiple_of) * multiple_of)
    return [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]


def tracked(items: Iterable[Block], total: int, label: str) -> Iterator[Block]:
    """Yields the items, reporting progress and honouring a stop between them."""
    with monitor.get().progress(label, total) as advance:
        for item in items:
            checkpoint()
            yield item
            advance()


def in_threads(
    compute: Callable[[Block], Outcome], blocks: Sequence[Block], threads: int, label: str
) -> Iterator[Outcome]:
    """Yields each block's outcome in order, so that sums do not depend on the number of threads."""
    # If a model itself explains another, other threads would wait for ever for the lock that this one holds.
    serial = threads == 1 or len(blocks) == 1 or is_inside_model.get()
    outcomes = map(compute, blocks) if serial else _pooled(compute, blocks, threads)
    return tracked(outcomes, len(blocks), label)


def _pooled(compute: Callable[[Block], Outcome], blocks: Sequence[Block], threads: int) -> Iterator[Outcome]:
    abandoned = threading.Event()
    context = copy_context()
    context.run(stop_on, abandoned)
    pool = ThreadPoolExecutor(threads, thread_name_prefix="xai-widgets")
    # Few blocks are in flight, which bounds the memory held by outcomes that wait their turn.
    pending: deque[Future[Outcome]] = deque()
    try:
        for block in blocks:
            pending.append(pool.submit(context.copy().run, compute, block))
            if len(pending) > threads:
                yield _outcome(pending.popleft())
        while pending:
            yield _outcome(pending.popleft())
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)


def _outcome(future: Future[Outcome]) -> Outcome:
    while not wait([future], timeout=0.05).done:
        pass  # on Windows an interrupt cannot end a wait, so the waits are short
    return future.result()


def through_joblib(
    compute: Callable[[Shared, Block], Outcome],
    shared: Shared,
    blocks: Iterable[Block],
    total: int,
    label: str,
) -> Iterator[Outcome]:
    """Work that calls the user's model: serial, unless ``joblib.parallel_config`` says where to send it."""
    dask = getattr(get_active_backend()[0], "client", None)
    if dask is not None:
        # joblib would leave the model on one worker, and hang if that worker died.
        shared = dask.scatter([shared], broadcast=True, hash=False)[0]
    # In a tuple, a block travels with its task, and so outlives a worker too.
    calls = (delayed(_call)(compute, shared, (block,)) for block in blocks)
    return tracked(Parallel(return_as="generator", batch_size=1)(calls), total, label)


def _call(compute: Callable[[Shared, Block], Outcome], shared: Shared, block: tuple[Block]) -> Outcome:
    return compute(shared, block[0])
