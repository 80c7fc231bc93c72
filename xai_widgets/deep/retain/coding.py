"""Turns histories into arrays of code positions, and groups them into batches of similar length."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from xai_widgets.data.histories import History
from xai_widgets.runtime.arrays import Floats, Ints

_BATCH_VISITS = 32_768


class CodedHistory(NamedTuple):
    """One history. The arrays have an entry per code of each visit."""

    length: int
    """The number of visits."""
    visits_ago: Ints
    """0 for an entry of the latest visit."""
    codes: Ints
    amounts: Floats


def encode(history: History, positions: Mapping[Hashable, int]) -> CodedHistory:
    """Leaves out the codes that have no position, and the visits that are then empty."""
    visits = [visit for visit in history if any(code in positions for code in visit)]
    visits_ago = []
    codes = []
    amounts = []
    for i, visit in enumerate(visits):
        for code, amount in visit.items():
            if code in positions:
                visits_ago.append(len(visits) - 1 - i)
                codes.append(positions[code])
                amounts.append(amount)
    return CodedHistory(
        length=len(visits),
        visits_ago=np.array(visits_ago, np.intp),
        codes=np.array(codes, np.intp),
        amounts=np.array(amounts, float),
    )


def batches_by_length(histories: Sequence[CodedHistory]) -> Iterator[Ints]:
    """The histories' positions, longest first, in batches of a bounded number of visits after padding."""
    remaining = np.argsort([-history.length for history in histories], kind="stable")
    while len(remaining):
        longest = max(1, histories[remaining[0]].length)
        size = max(1, _BATCH_VISITS // longest)
        yield remaining[:size]
        remaining = remaining[size:]
