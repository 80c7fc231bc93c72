"""Rules under which the model does worst. They are sought on one half of the rows, and tested on the other."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr

from xai_widgets.context.context import Context
from xai_widgets.data.weights import weighted_draw
from xai_widgets.errors import check_choice, check_count
from xai_widgets.methods.findings.losses import Losses, losses_of
from xai_widgets.methods.result import counted
from xai_widgets.methods.rules.conditions import coded_columns, query_of
from xai_widgets.methods.rules.search import Rule, RuleSearch, Scoring, rows_meeting
from xai_widgets.runtime.arrays import Array, Floats, Ints

_FALSE_ALARMS = 0.05
_SPARE_TRIES = 1
_SEARCHED_ROWS = 25_000
_SEARCHED_CELLS = 5_000_000
_FEWEST_ROWS = 8
_LEAST_SHARE = 0.002
_NEEDED = 0.02
_MOST_OVERLAP = 0.25
_LEAST_RATIO = 1.1
_OUTLYING = 0.998
# In squared standard errors.
_WORTH_A_CONDITION = 10.0
_WORTH_A_CATEGORY = 2.0


class Spot(NamedTuple):
    rule: Rule
    mask: Array
    """Of the whole table."""
    p_value: float


def weak_spots(context: Context, output: int, count: int, measure: str) -> pd.DataFrame:
    check_count("k", count, 1, 100)
    check_choice("measure", measure, ("loss", "bias"))
    found = losses_of(context, output)
    spots = find_spots(context, found, count, is_signed=measure == "bias")

    def means(values: Floats, is_inside: bool) -> Floats:
        return np.array([mean_where(found, values, spot.mask == is_inside) for spot in spots])

    columns = {
        "query": pd.Series([query_of(spot.rule, context.table.frame) for spot in spots], dtype=object),
        "text": pd.Series([" and ".join(each.text() for each in spot.rule) for spot in spots], dtype=object),
        "rows": np.array([spot.mask.sum() for spot in spots], int),
        "loss": means(found.losses, True),
        "rest_loss": means(found.losses, False),
        "bias": means(found.errors, True),
        "rest_bias": means(found.errors, False),
        "p_value": np.array([spot.p_value for spot in spots]),
    }
    frame = pd.DataFrame(columns).sort_values(
        measure, key=abs, ascending=False, ignore_index=True, kind="stable"
    )
    total = len(context.table)
    rows = counted(total, "row") if len(found.rows) == total else f"{len(found.rows):,} of {total:,} rows"
    frame.attrs = {
        "caption": f"{found.name} · sought on one half and confirmed on the other · {rows}",
        "units": found.name,
    }
    return frame


def mean_where(found: Losses, values: Floats, mask: Array) -> float:
    is_inside = mask[found.rows]
    return float(np.average(values[is_inside], weights=found.weights[is_inside]))


def find_spots(
    context: Context,
    found: Losses,
    count: int,
    *,
    is_signed: bool = False,
    features: Sequence[int] | None = None,
) -> list[Spot]:
    """Each is sought among the rows that those before it leave. `features` are those that a rule may name."""
    target = found.errors if is_signed else found.losses
    sought, tested = np.array_split(np.arange(len(target)), 2)
    most = min(_SEARCHED_ROWS, _SEARCHED_CELLS // context.table.frame.shape[1])
    drawn = sought[:most]
    if context.rows.weights is not None:
        shares = found.weights[sought] / found.weights[sought].sum()
        drawn = sought[weighted_draw(shares, len(drawn), context.options.seed)]
    rows = found.rows[drawn]
    named = None if features is None else np.flatnonzero(np.isin(context.table.feature_of_column, features))
    columns = list(coded_columns(context, rows, named))
    # A few huge errors would each get a rule of their own.
    tamed = np.clip(target[drawn], *np.quantile(target[drawn], [1 - _OUTLYING, _OUTLYING]))
    noise = 1e-6 * np.abs(found.truth).mean()

    spots: list[Spot] = []
    is_left = np.ones(len(context.table), bool)
    tries = count + _SPARE_TRIES
    for _ in range(tries):
        among = np.flatnonzero(is_left[rows])
        if len(spots) == count or len(among) < 4 * _FEWEST_ROWS or tamed[among].std() <= noise:
            break
        scaled = (tamed - tamed[among].mean()) / tamed[among].std()
        score = partial(_squared_shift, total=len(among), zero=-tamed[among].mean() / tamed[among].std())
        scoring = Scoring(score, _WORTH_A_CONDITION, _WORTH_A_CATEGORY)
        rule = RuleSearch(columns, rows, scaled, scoring, among).best().rule
        if not rule:
            break
        mask = rows_meeting(rule, len(is_left))
        direction = np.sign(scaled[among] @ mask[rows[among]])
        held_out = tested[is_left[found.rows[tested]]]
        p_value = _p_value(direction * target[held_out], found.weights[held_out], mask[found.rows[held_out]])
        if not p_value <= _FALSE_ALARMS / tries:
            break
        rule = _pruned(rule, direction * target[held_out], found.weights[held_out], found.rows[held_out])
        mask = rows_meeting(rule, len(is_left))
        inside, rest = (abs(mean_where(found, target, side)) for side in (mask, ~mask))
        is_apart = all(
            (mask & each.mask).sum() <= _MOST_OVERLAP * min(mask.sum(), each.mask.sum()) for each in spots
        )
        if is_apart and inside > _LEAST_RATIO * rest:
            spots.append(Spot(rule, mask, p_value * tries))
        is_left &= ~mask
    return spots


def _pruned(rule: Rule, values: Floats, weights: Floats, rows: Ints) -> Rule:
    """Without the conditions that these held-out rows do not bear out. Where errors are large, so is their noise."""
    while len(rule) > 1:
        holds = np.array([condition.holds(rows) for condition in rule])
        p_values = []
        for i, own in enumerate(holds):
            others = np.delete(holds, i, axis=0).all(axis=0)
            p_values.append(_p_value(values[others], weights[others], own[others]))
        weakest = int(np.argmax(p_values))
        if p_values[weakest] <= _NEEDED:
            break
        rule = rule[:weakest] + rule[weakest + 1 :]
    return rule


def _squared_shift(counts: Floats, sums: Floats, total: int, zero: float) -> Floats:
    """The gap between the rows taken and the rest, in squared standard errors, if the former are further from 0.

    The target is standardised, and `zero` is where its 0 then lies.
    """
    rest = total - counts
    is_sized = (counts >= max(_FEWEST_ROWS, _LEAST_SHARE * total)) & (rest >= _FEWEST_ROWS)
    is_worse = np.abs(sums / counts - zero) > np.abs(-sums / rest - zero)
    return np.where(is_sized, np.where(is_worse, 1, -1) * sums**2 * total / (counts * rest), -np.inf)


def _p_value(values: Floats, weights: Floats, is_inside: Array) -> float:
    """Welch's one-sided test. A few rows may agree by chance, so each side is given at least the variance of all."""
    if min(is_inside.sum(), (~is_inside).sum()) < 2:
        return 1.0
    overall = np.cov(values, aweights=weights)
    gap = 0.0
    variance = 0.0
    counts = []
    for sign, side in ((1, is_inside), (-1, ~is_inside)):
        counts.append(weights[side].sum() ** 2 / (weights[side] ** 2).sum())
        gap += sign * np.average(values[side], weights=weights[side])
        variance += max(np.cov(values[side], aweights=weights[side]), overall) / counts[-1]
    return float(stdtr(max(min(counts) - 1, 1), -gap / np.sqrt(variance))) if variance > 0 else 1.0
