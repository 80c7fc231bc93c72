"""Faults of single columns that the model uses: identifiers, placeholders, and twins."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.stats import rankdata

from xai_widgets.context.context import Context
from xai_widgets.data.features import Feature, value_text
from xai_widgets.data.grid import given_grid, with_points
from xai_widgets.errors import ModelError
from xai_widgets.methods.effects.ties import ties_among
from xai_widgets.methods.findings.finding import Finding, holding, percent, share_of_rows
from xai_widgets.methods.findings.leaks import Outcome
from xai_widgets.runtime.arrays import Array, Floats

_FEWEST_ROWS = 30
_TWINS = 0.9
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_WORDS_FOR_IDENTIFIERS = {"id", "uuid", "guid", "identifier", "rowid", "unnamed"}
_CODE = re.compile(r"-?(9{2,}|9{2,}[678]|8{3,}|7{3,})(\.9+)?|-9|-9\.9+")
_TRIED_ROWS = 64


def identifiers(features: Sequence[Feature], outcome: Outcome | None) -> Iterator[Finding]:
    for feature in features:
        numbers = feature.numbers()
        numbers = numbers[np.isfinite(numbers)]
        if feature.is_group or feature.kind not in ("number", "category") or len(numbers) < _FEWEST_ROWS:
            continue
        distinct = np.unique(numbers)
        evidence = _why_an_identifier(feature, distinct, len(numbers), outcome)
        if evidence:
            text = (
                f"{feature.label} looks like an identifier, and the model uses it: it has {len(distinct):,} "
                "different values "
                f"in {len(numbers):,} rows, and {evidence}. Leave it out, and fit again."
            )
            yield Finding("identifier", [feature], text, size=len(distinct) / len(numbers))


def _why_an_identifier(feature: Feature, distinct: Floats, count: int, outcome: Outcome | None) -> str:
    """Amounts may all differ too, so that alone is not enough."""
    words = {word.lower() for word in _WORDS.findall(str(feature.name))}
    if words & _WORDS_FOR_IDENTIFIERS and len(distinct) >= count / 2:
        return "its name says so"
    if feature.kind == "category":
        is_prose = np.mean([str(value).count(" ") for value in feature.categories[:100]]) > 2
        return "hardly any of them repeats" if len(distinct) >= 0.95 * count and not is_prose else ""
    if (distinct % 1).any() or len(distinct) < 0.98 * count:
        return ""
    by_chance = np.sum(1 / np.diff(distinct[:: len(distinct) // 10])) * (len(distinct) // 10) ** 2 / 2
    if by_chance >= 8 and count - len(distinct) < by_chance / 10:
        return "they are whole numbers that lie too close together to differ by chance"
    places = (distinct - distinct[0]) / np.ptp(distinct)
    is_even = np.abs(places - np.linspace(0, 1, len(places))).max() < 1.95 / np.sqrt(len(places))
    if (
        is_even
        and distinct[-1] >= 1e5
        and outcome is not None
        and outcome.can_be_told
        and not _tells(feature, outcome)
    ):
        return "they are long whole numbers, spread evenly, that tell nothing of the outcome"
    return ""


def _tells(feature: Feature, outcome: Outcome) -> bool:
    ranks = rankdata(np.nan_to_num(feature.numbers(outcome.rows)))
    correlations = np.nan_to_num(
        [np.corrcoef(ranks, values)[0, 1] for values in outcome.values.T if np.ptp(values)]
    )
    return bool(np.abs(correlations).max() * np.sqrt(len(ranks)) > 3 or outcome.told_by(ranks, False) > 0.02)


def placeholders(context: Context, features: Sequence[Feature], output: int) -> Iterator[Finding]:
    for feature in features:
        numbers = feature.numbers() if feature.kind == "number" else np.empty(0)
        distinct, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
        is_code = np.zeros(len(distinct), bool)
        # There may be two codes at one end, such as -999 for "refused" and -99 for "not asked".
        for end in [0, 1, -1, -2] if len(distinct) > 3 else []:
            is_code[end] = bool(
                _CODE.fullmatch(
                    f"{distinct[end]:.7g}" if abs(distinct[end]) < 1e7 else f"{distinct[end]:.0f}"
                )
            )
        for end in [0, 1, -1, -2] if len(distinct) > 3 else []:
            is_other = ~is_code & (distinct != distinct[end])
            if counts[end] < 2 or not _is_placeholder(
                distinct[end], counts[end], is_code[end], distinct[is_other], counts[is_other]
            ):
                continue
            mask = numbers == distinct[end]
            if not _is_handled(context, feature, mask, output):
                ends = [value_text(value) for value in distinct[is_other][[0, -1]]]
                text = (
                    f"{feature.label} is {value_text(distinct[end])} in {share_of_rows(mask)}, while its real "
                    "values run from "
                    f"{ends[0]} to {ends[1]}. That looks like a code for “missing”, and the model takes it for a "
                    "number."
                )
                yield Finding("placeholder", [feature], text, mask, holding(feature, mask), mask.mean())


def _is_placeholder(value: float, count: int, is_code: bool, others: Floats, counts: Array) -> bool:
    """Whether a value stands too far from the others to be one of them. A cap that ends a long tail does not."""
    if len(others) < 3 or others[0] < value < others[-1]:
        return False
    gap = max(others[0] - value, value - others[-1])
    mean = np.average(others, weights=counts)
    deviation = np.sqrt(np.cov(others, fweights=counts))
    if is_code and value < 0:
        return bool(others[0] >= 0 or (gap > np.ptp(others) / 2 and gap > 3 * deviation))
    if is_code and others[0] >= 0:
        logs = np.log(others[others > 0])
        weights = counts[others > 0]
        is_far = np.log(value) - np.average(logs, weights=weights) > 4.5 * np.sqrt(
            np.cov(logs, fweights=weights)
        )
        return bool(gap > np.ptp(others) / 2 and (is_far or gap > 6 * np.ptp(others)))
    if is_code:
        return bool(gap > np.ptp(others))
    if len(others) < 10 or value > others[0]:
        return False
    if value == -1 and others[0] >= 0:
        return bool(gap > 1 or count > 3 * counts[0] or counts[0] > 3 * counts[1])
    return bool(value == 0 and count < counts.sum() / 3 and gap > 1.2 * deviation and mean > 3.5 * deviation)


def _is_handled(context: Context, feature: Feature, mask: Array, output: int) -> bool:
    """Whether the model treats that very value otherwise than the numbers next to it, as an imputer would."""
    rows = np.flatnonzero(mask)[:_TRIED_ROWS]
    value = feature.value(rows[0])
    away = -1 if float(value) <= np.nanmedian(feature.numbers()) else 1
    grid = given_grid(feature, [value, int(value) + away, int(value) + 2 * away])
    asked = with_points(context.table.take(np.tile(rows, 3)), [grid], [np.repeat(np.arange(3), len(rows))])
    try:
        own, near, next_ = context.model.predict(asked, "raw")[:, output].reshape(3, -1)
    except ModelError:  # it accepts the code, and no number like it
        return True
    return bool(np.abs(own - near).mean() > 5 * np.abs(near - next_).mean() + 1e-6 * np.abs(own).mean())


def twins(context: Context, used: Sequence[int]) -> Iterator[Finding]:
    ties = ties_among(context, used)
    mutual = np.minimum(ties.shares, ties.shares.T)
    sets = connected_components(mutual >= _TWINS, directed=False)[1] if len(mutual) else np.empty(0, int)
    for each in np.flatnonzero(np.bincount(sets) > 1):
        members = np.flatnonzero(sets == each)
        features = [context.table.features[ties.features[member]] for member in members]
        share = float(mutual[np.ix_(members, members)].max(axis=1).min())
        names = [str(feature.label) for feature in features]
        text = (
            f"{', '.join(names[:-1])} and {names[-1]} are near duplicates: one tells {percent(share)} of another's "
            "variation. "
            "They share credit, so each seems to matter less than it does. Keep one, or put them in groups=."
        )
        yield Finding("twins", features, text, size=share)
