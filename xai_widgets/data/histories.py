"""Histories: each a sequence of visits, oldest first, that hold codes."""

from collections import Counter
from collections.abc import Hashable, Mapping
from math import isfinite
from numbers import Real
from typing import Any

import pandas as pd

Visit = dict[Hashable, float]
History = list[Visit]

_FORM = 'A history is a list of visits, and a visit is a list of codes: [["cough", "fever"], ["x-ray"]].'


def read_histories(histories: Any) -> list[History]:
    if isinstance(histories, pd.DataFrame):
        raise TypeError(
            f"Pass a list of histories, not a table. {_FORM} From a row per code, make them with "
            'table.groupby(["person", "date"]).code.agg(list).groupby("person").agg(list).'
        )
    read = [read_history(history) for history in _listed(histories, "histories")]
    if not read:
        raise ValueError(f"There are no histories. Pass a list of them. {_FORM}")
    return read


def read_history(history: Any) -> History:
    return [_read_visit(visit) for visit in _listed(history, "A history")]


def _read_visit(visit: Any) -> Visit:
    """A code that is listed twice counts twice. A missing one, as padding leaves it, is no code."""
    codes = visit if isinstance(visit, Mapping) else _listed(visit, "A visit")
    try:
        amounts = codes if isinstance(codes, Mapping) else Counter(codes)
    except TypeError:
        raise TypeError(f"A code must be a name or a number. {_FORM}") from None
    for code, amount in amounts.items():
        if not (isinstance(amount, Real) and isfinite(amount)):
            raise ValueError(
                f"The amount of the code {code!r} is {amount!r}. Give a number, or leave the code out."
            )
    return {code: float(amount) for code, amount in amounts.items() if amount and pd.isna(code) is not True}


def _listed(values: Any, what: str) -> list[Any]:
    if isinstance(values, str | bytes | Mapping) or not hasattr(values, "__iter__"):
        raise TypeError(f"{what} must be a list, not {values!r:.40}. {_FORM}")
    return values.tolist() if hasattr(values, "tolist") else list(values)
