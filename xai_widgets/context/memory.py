"""The one store for all that an explainer has computed.

It has one rule: everything in it is stale once the model is found to answer otherwise than it did. The explainer
asks about a fixed few rows before each piece of work, and an entry may bring a check on its own rows.
"""

from collections.abc import Callable, Hashable
from dataclasses import is_dataclass
from itertools import count
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd
from cachetools import LRUCache

from xai_widgets.data.features import Feature
from xai_widgets.errors import UnsupportedError
from xai_widgets.runtime.locks import ProcessLock

MOST_BYTES = 400_000_000
_LEAST_ENTRY_BYTES = 10_000
_STAMPS = count(1)
_ABSENT = object()

Value = TypeVar("Value")


class Memory:
    def __init__(self, stamp: int | None = None) -> None:
        self.stamp = stamp or next(_STAMPS)
        """Names the state of the model that the entries belong to."""
        self.checks_again = True
        """Whether an entry's own check is run on each use. A store that serves a single call needs none."""
        self._entries: LRUCache[Hashable, Any] = LRUCache(MOST_BYTES, _entry_bytes)
        self._lock = ProcessLock()
        self._computing: WeakValueDictionary[Hashable, ProcessLock] = WeakValueDictionary()

    def get(
        self, key: Hashable, compute: Callable[[], Value], agrees: Callable[[Value], bool] | None = None
    ) -> Value:
        """Computes a value once, whichever threads ask. A refusal is remembered too.

        `agrees` asks the model whether a value from before still holds.
        """
        with self._lock():
            computing = self._computing.setdefault(key, ProcessLock())
        with computing():
            with self._lock():
                value = self._entries.get(key, _ABSENT)
            is_checked = self.checks_again and value is not _ABSENT and not _is_refusal(value)
            if is_checked and agrees is not None and not agrees(value):
                self.clear()
                value = _ABSENT
            if value is _ABSENT:
                value = self._store(key, compute)
        if _is_refusal(value):
            raise value.with_traceback(None)
        return cast(Value, value)

    def clear(self) -> None:
        with self._lock():
            self._entries.clear()
            self.stamp = next(_STAMPS)

    def _store(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        stamp = self.stamp
        try:
            value = compute()
        except UnsupportedError as refusal:
            value = refusal
        with self._lock():
            if self.stamp == stamp:  # or the model changed meanwhile
                self._entries[key] = value
        return value


def _is_refusal(value: Any) -> bool:
    return isinstance(value, UnsupportedError)


def _entry_bytes(value: Any) -> int:
    """There is always room for one result, however large, and for the small things that it needs."""
    return min(_LEAST_ENTRY_BYTES + array_bytes(value), MOST_BYTES * 3 // 5)


def array_bytes(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, pd.Series | pd.DataFrame):
        return 8 * int(value.size)
    if is_dataclass(value) and not isinstance(value, Feature):  # a feature only refers to the table
        value = vars(value)
    if isinstance(value, dict):
        value = list(value.values())
    return sum(map(array_bytes, value)) if isinstance(value, list | tuple) else 0
