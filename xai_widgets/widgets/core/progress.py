"""How far a view's function has got, so that it can start on a sample and go on after a stop."""

import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from xai_widgets.context.context import Context

Part = TypeVar("Part")

_STAGE_SECONDS = 3.0
_MOST_GROWTH = 20
_FIRST_SECONDS = 0.5
_ROUND_GROWTH = 4


class _Reached(NamedTuple):
    parts: tuple[Any, ...]
    done: int
    next_size: int


class Progress:
    """The work that one job has done. A function that is run again with it takes up where it left off.

    Without `staged` all rows are computed at once, which suits a reader who sees only the last message.
    """

    def __init__(self, *, staged: bool = False) -> None:
        self.has_more = False
        """Whether the latest message covers only a part of the work, so that the job may pause there."""
        self.roughness = ""
        """What such a message rests on, if it is rougher than its count of rows tells."""
        self.is_preview = False
        """Whether that message only stands in while the tree engine is compiled."""
        self._is_staged = staged
        self._share = 0.0
        self._reached = _Reached(parts=(), done=0, next_size=0)

    def copy(self) -> "Progress":
        """For a job that goes on while its stopped thread may still be finishing a stage."""
        other = Progress(staged=self._is_staged)
        other._reached = self._reached
        other._share = self._share
        return other

    def in_rounds(self, context: Context, cost: int) -> Iterator[float]:
        """For work that asks the model about `cost` rows, and can be done roughly: the share to spend in each round.

        The first round takes about half a second, and the last share is 1. Quick work has no other round.
        """
        if self._is_staged and cost and not self._share:
            self._share = _FIRST_SECONDS * context.model.rows_per_second / cost
        while 0 < self._share < 1 / _ROUND_GROWTH:
            self.has_more = True
            self.roughness = f"about 1/{float(f'{1 / self._share:.2g}'):,.0f} of the work"
            share = self._share
            yield share
            self._share = _ROUND_GROWTH * share
        self.has_more = False
        self.roughness = ""
        yield 1.0

    def in_stages(
        self,
        context: Context,
        compute: Callable[[slice, list[Part]], Part],
        *,
        total: int,
        first: int,
        growth: int | None = None,
    ) -> Iterator[list[Part]]:
        """Computes `total` rows in stages that grow, and yields the parts so far after each. A job has one.

        `compute` gets a stage's rows and the earlier parts. Stages take a few seconds each or, with `growth`,
        multiply the rows done by that factor, so that remembered stages are found again.
        """
        if growth is None and context.cache is not None:
            growth = 2  # the disk cache knows a stage by its rows, so these must not depend on the clock
        parts = list(self._reached.parts)
        done = self._reached.done
        size = self._reached.next_size or (first if self._is_staged else total)
        if done == total:  # it was stopped after the last stage, but before that was sent
            yield parts
        while done < total:
            started = time.monotonic()
            stop = min(total, done + size)
            parts.append(compute(slice(done, stop), parts))
            rows_a_second = (stop - done) / max(time.monotonic() - started, 1e-3)
            if growth is None:
                grown = min(int(rows_a_second * _STAGE_SECONDS), _MOST_GROWTH * stop)
            else:
                grown = (growth - 1) * stop
            # A stage never shrinks, or a high cost per call would wear it down to single rows.
            size = max(size, grown)
            done = stop
            self._reached = _Reached(tuple(parts), done, size)
            self.has_more = done < total
            yield parts
