"""Says who was selected: a short rule, the columns that differ most, and the group's outcomes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.features import Feature
from xai_widgets.methods.result import Result, counted, described
from xai_widgets.methods.rules.conditions import Coded, Condition, coded_columns, query_of
from xai_widgets.models.target import observed
from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.runtime.work import checkpoint

_MOST_CONDITIONS = 3
_BEAM = 4
_SEARCHED_COLUMNS = 24
_SEARCHED_ROWS = 50_000
_SEARCHED_CELLS = 10_000_000
_WORTH_A_CONDITION = 0.01
_WORTH_A_CATEGORY = 0.002
_LEAST_FIT = 0.5
_LEAST_GAIN = 0.3

Rule = tuple[Condition, ...]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Description(Result):
    text: str
    """The rule in words, or why there is none."""
    conditions: tuple[str, ...]
    query: str | None
    """For ``X.query``. None if no short rule fits, or if pandas cannot name one of its columns."""
    precision: float | None
    """Of the rows that the rule picks, the share that is selected."""
    recall: float | None
    """Of the selected rows, the share that the rule picks."""
    size: int
    differences: pd.Series
    """By column, largest first: how far the selection's distribution is from the rest's, from 0 to 1."""
    outcomes: pd.DataFrame
    """The mean ``prediction``, and with y the ``observed`` mean, for the ``selection`` and the ``rest``."""

    def _details(self) -> list[str]:
        return [f"{counted(self.size, 'row')} selected"]

    def __repr__(self) -> str:
        fit = "" if self.precision is None else f" (precision {self.precision:.0%}, recall {self.recall:.0%})"
        return f"<{counted(self.size, 'row')}: {self.text}{fit}>"


def describe(context: Context, mask: Array, output: int) -> Description:
    table = context.table
    size = int(mask.sum())
    rule: Rule = ()
    query = precision = recall = None
    differences = pd.Series(dtype=float)
    note = ""
    text = "No rows are selected." if size == 0 else "All rows are selected."
    if 0 < size < len(table):
        # A sample keeps all of a small side, and the larger side's rows stand for several each.
        most = min(_SEARCHED_ROWS, _SEARCHED_CELLS // table.frame.shape[1])
        sides = [context.shuffled[mask[context.shuffled] == side] for side in (True, False)]
        kept = [side[: max(most // 2, most - len(other))] for side, other in (sides, sides[::-1])]
        rows = np.sort(np.concatenate(kept))
        weights = [len(side) / len(part) for side, part in zip(sides, kept, strict=True)]
        distances = [_distance(feature, *kept) for feature in table.features]
        differences = pd.Series(distances, index=table.names).sort_values(ascending=False, kind="stable")
        rule = _Search(list(coded_columns(context, rows)), rows, mask[rows], weights).best_rule()
        picked = np.logical_and.reduce(
            [np.ones(len(table), bool), *(condition.holds() for condition in rule)]
        )
        hits = int((picked & mask).sum())
        fit = 2 * hits / (picked.sum() + size)
        trivial = 2 * size / (len(table) + size)
        if rule and fit >= _LEAST_FIT and fit - trivial >= _LEAST_GAIN * (1 - trivial):
            text = " and ".join(condition.text for condition in rule)
            query = query_of(rule, table.frame)
            precision = hits / int(picked.sum())
            recall = hits / size
            note = (
                f"the rule was sought on a sample of {len(rows):,} rows, and counted on all"
                if len(rows) < len(table)
                else ""
            )
        else:
            rule = ()
            text = "No rule of up to three conditions fits these rows."
    outcomes = {
        "prediction": context.predictions(output),
        "observed": observed(context.target, context.outputs, output),
    }
    means = {
        name: [pd.Series(values[side]).mean() for side in (mask, ~mask)]
        for name, values in outcomes.items()
        if values is not None
    }
    return Description(
        text=text,
        conditions=tuple(condition.text for condition in rule),
        query=query,
        precision=precision,
        recall=recall,
        size=size,
        differences=differences,
        outcomes=pd.DataFrame(means, index=["selection", "rest"]),
        method="beam search",
        note=note,
        **described(context, output, "response"),
    )


def _distance(feature: Feature, chosen: Array, others: Array) -> float:
    """The largest difference in share between the two sides that one condition can show."""
    first = feature.numbers(chosen)
    second = feature.numbers(others)
    values, codes = np.unique(np.concatenate([first, second]), return_inverse=True)
    counts = [np.bincount(part, minlength=len(values)) for part in np.split(codes, [len(first)])]
    gaps = counts[0] / len(first) - counts[1] / len(second)
    if feature.kind == "category":  # rare categories count as one, or an identifier would seem to tell all
        is_rare = counts[0] + counts[1] < min(5, len(codes) / 10)
        return float((np.abs(gaps[~is_rare]).sum() + abs(gaps[is_rare].sum())) / 2)
    below = np.cumsum(gaps[~np.isnan(values)])
    missing = gaps[np.isnan(values)].sum()
    return float(np.abs(np.concatenate([below, below + missing, [missing]])).max())


class _Search:
    """Seeks the conditions with the highest F1, the harmonic mean of precision and recall."""

    def __init__(self, columns: list[Coded], rows: Array, chosen: Array, weights: list[float]) -> None:
        self._columns = columns
        self._rows = rows
        self._chosen = chosen.astype(float)
        self._weights = weights
        self._selected = self._chosen.sum()

    def best_rule(self) -> Rule:
        singles = self._extended(())
        self._columns = [rule[0].column for _, rule in singles[:_SEARCHED_COLUMNS]]
        beam = singles[:_BEAM]
        (fit, best) = next(iter(singles), (0.0, ()))
        for _ in range(_MOST_CONDITIONS - 1):
            if fit > 1 - _WORTH_A_CONDITION:
                break
            longer = sorted(
                (found for _, rule in beam for found in self._extended(rule)[:_BEAM]),
                key=lambda found: -found[0],
            )
            distinct = {round(value, 12): (value, rule) for value, rule in reversed(longer)}
            beam = sorted(
                (self._polished(*found) for found in list(distinct.values())[::-1][:_BEAM]),
                key=lambda found: -found[0],
            )
            if beam and beam[0][0] > fit + _WORTH_A_CONDITION * (len(beam[0][1]) - len(best)):
                fit, best = beam[0]
        return best

    def _f1(self, counts: Floats, hits: Floats) -> Floats:
        chosen, other = self._weights
        return np.asarray(2 * chosen * hits / (chosen * (hits + self._selected) + other * (counts - hits)))

    def _extended(self, rule: Rule, columns: list[Coded] | None = None) -> list[tuple[float, Rule]]:
        """The rule with each column's best further condition, best first."""
        within = np.arange(len(self._rows))
        for condition in rule:
            within = within[condition.holds(self._rows[within])]
        found = (
            column.best(within, self._chosen, self._f1, _WORTH_A_CATEGORY)
            for column in columns or self._columns
        )
        checkpoint()
        return sorted(((fit, (*rule, added)) for fit, added in found if added), key=lambda each: -each[0])

    def _polished(self, fit: float, rule: Rule) -> tuple[float, Rule]:
        """A threshold chosen early was chosen without the later conditions, so choose each again."""
        for i in [*range(len(rule))] * 2:
            for better, changed in self._extended(rule[:i] + rule[i + 1 :], [rule[i].column]):
                if better >= fit:
                    fit = better
                    rule = (*rule[:i], changed[-1], *rule[i + 1 :])
        return fit, rule
