"""Checks the user's histories and puts them in one form: a list of visits, oldest first, each a dict of amounts."""

from collections import Counter
from collections.abc import Hashable, Mapping
from math import isfinite
from numbers import Real
from typing import Any

import pandas as pd

Visit = dict[Hashable, float]
History = list[Visit]

_EXPECTED_FORM = (
    'A history is a list of visits, and a visit is a list of codes: [["cough", "fever"], ["x-ray"]].'
)


def read_histories(histories: Any) -> list[History]:
    if isinstance(histories, pd.DataFrame):
        raise TypeError(
            f"Pass a list of histories, not a table. {_EXPECTED_FORM} From a row per code, make them with "
            'table.groupby(["person", "date"]).code.agg(list).groupby("person").agg(list).'
        )
    checked = [read_history(history) for history in _as_list(histories, "histories")]
    if not checked:
        raise ValueError(f"There are no histories. Pass a list of them. {_EXPECTED_FORM}")
    return checked


def read_history(history: Any) -> History:
    return [_read_visit(visit) for visit in _as_list(history, "A history")]


def _read_visit(visit: Any) -> Visit:
    """Drops codes with an amount of zero, and missing codes such as padding leaves."""
    amounts = visit if isinstance(visit, Mapping) else _count_codes(_as_list(visit, "A visit"))
    checked: Visit = {}
    for code, amount in amounts.items():
        if not (isinstance(amount, Real) and isfinite(amount)):
            raise ValueError(
                f"The amount of the code {code!r} is {amount!r}. Give a number, or leave the code out."
            )
        is_missing = pd.isna(code) is True  # for a code that is list-like, pandas answers with an array
        if amount != 0 and not is_missing:
            checked[code] = float(amount)
    return checked


def _count_codes(codes: list[Any]) -> Counter[Hashable]:
    """A code that is listed twice has an amount of 2."""
    try:
        return Counter(codes)
    except TypeError:
        raise TypeError(f"A code must be a name or a number. {_EXPECTED_FORM}") from None


def _as_list(values: Any, name: str) -> list[Any]:
    if isinstance(values, str | bytes | Mapping) or not hasattr(values, "__iter__"):
        raise TypeError(f"{name} must be a list, not {values!r:.40}. {_EXPECTED_FORM}")
    return values.tolist() if hasattr(values, "tolist") else list(values)
