"""Faults that show beside a reference table: values that it lacks, and rows that it has too."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.stats import binom, poisson

from xai_widgets.context.context import Context
from xai_widgets.data.features import Feature, factorize, value_text
from xai_widgets.data.table import Table, stack
from xai_widgets.methods.findings.finding import Finding, beyond, holding, percent, share_of_rows
from xai_widgets.runtime.arrays import Array, Floats

_CHANCE = 1e-3
"""Two samples of one table differ too. What would happen by chance more often than this is no finding."""
_FAR = 0.2
_ABSURDLY_FAR = 10
_MOST_LISTED = 50
_LEAST_SEEN = 0.01


def stacked(context: Context, reference: pd.DataFrame) -> Table:
    """The explained rows above the reference's, so that their values share one axis."""
    return context.table.with_rows(stack(context.table.frame, reference), own_axes=True)


def out_of_range(
    context: Context, both: Table, positions: Sequence[int], known: dict[int, Array]
) -> Iterator[Finding]:
    """Dates are left alone, since time moves on. `known` has, by feature, the rows of other findings."""
    count = len(context.table)
    for position in positions:
        feature = context.table.features[position]
        if feature.kind != both.features[position].kind or feature.kind not in ("number", "duration"):
            continue
        own, theirs = np.split(both.features[position].numbers(), [count])
        own = np.where(np.isinf(own) & np.isin(own, theirs[np.isinf(theirs)]), np.nan, own)
        theirs = theirs[np.isfinite(theirs)]
        if len(theirs) == 0:
            continue
        own = np.where(known.get(position, False), np.nan, own)
        span = np.ptp(theirs)
        for is_above, excess in ((True, own - theirs.max()), (False, theirs.min() - own)):
            mask = excess > max(_FAR * span, 1e-6 * np.abs(theirs).max())
            is_absurd = span > 0 and (excess > _ABSURDLY_FAR * span).any() and len(np.unique(theirs)) > 30
            # Each of the most extreme values of both tables is as likely to be in the one as any other row is.
            chance = (count / len(both)) ** mask.sum()
            if mask.any() and (is_absurd or chance < _CHANCE / 10):
                yield _range_finding(feature, mask, own, theirs, is_above)


def _range_finding(feature: Feature, mask: Array, own: Floats, theirs: Floats, is_above: bool) -> Finding:
    furthest = feature.text(int(np.where(mask, own if is_above else -own, -np.inf).argmax()))
    # Rounded outward, so that no reference row's value is told.
    step = 10 ** np.floor(np.log10(np.ptp(theirs) or abs(theirs[0]) or 1) - 1)
    ends = [np.floor(theirs.min() / step) * step, np.ceil(theirs.max() / step) * step]
    low, high = (value_text(end if feature.kind == "number" else pd.Timedelta(seconds=end)) for end in ends)
    text = (
        f"{feature.label} is far {'above' if is_above else 'below'} anything in the reference in "
        f"{share_of_rows(mask)}: it reaches "
        f"{furthest}, where the reference stays within {low} to {high}. Check its units."
    )
    return Finding("out_of_range", [feature], text, mask, beyond(feature, mask, is_above), mask.mean())


def unseen_categories(context: Context, both: Table, positions: Sequence[int]) -> Iterator[Finding]:
    """Missing counts as a category of any column."""
    count = len(context.table)
    for position in positions:
        feature = context.table.features[position]
        numbers = both.features[position].numbers()
        codes = (
            np.isnan(numbers).astype(np.intp)
            if both.features[position].kind != "category"
            else np.nan_to_num(numbers + 1).astype(np.intp)
        )
        own, theirs = np.split(codes, [count])
        in_reference = np.bincount(theirs, minlength=codes.max() + 2)
        mask = in_reference[own] == 0
        # New values are about as common as those that the reference has just once (Good, 1953).
        expected = count * (np.count_nonzero(in_reference == 1) + 0.5) / len(theirs)
        if not mask.any() or not (
            poisson.sf(mask.sum() - 1, expected) < _CHANCE
            or _is_misspelt(both.features[position], count, mask)
        ):
            continue
        rows = np.flatnonzero(mask)
        _, firsts, counts = np.unique(own[rows], return_index=True, return_counts=True)
        examples = [feature.text(row) for row in rows[firsts[np.argsort(-counts, kind="stable")[:3]]]]
        values = ", ".join(f"“{each}”" for each in examples) + (
            f" or {len(counts) - 3:,} more" if len(counts) > 3 else ""
        )
        text = (
            f"{feature.label} is {values} in {share_of_rows(mask)}, and never in the reference. The model has not "
            "learnt what that means."
        )
        yield Finding(
            "unseen_category",
            [feature],
            text,
            mask,
            holding(feature, mask) if len(counts) <= _MOST_LISTED else (),
            mask.mean(),
        )


def _is_misspelt(feature: Feature, count: int, mask: Array) -> bool:
    """Whether a new category is one of the reference's, but for its case or the spaces around it."""
    if feature.kind != "category" or feature.is_group:
        return False
    new, old = (
        feature.series.iloc[rows].dropna().astype(str).unique()
        for rows in (np.flatnonzero(mask), slice(count, None))
    )
    return not {each.strip().casefold() for each in new}.isdisjoint(each.strip().casefold() for each in old)


def seen_rows(context: Context, both: Table, columns: Sequence[int]) -> Iterator[Finding]:
    """Rows repeat by chance too, as often as the reference's own rows repeat each other."""
    count = len(context.table)
    kinds = np.zeros(len(both), np.intp)
    for column in columns:
        kinds = pd.factorize((factorize(both.frame.iloc[:, column])[0] + 1) * len(both) + kinds)[0]
    own, theirs = np.split(kinds, [count])
    in_reference = np.bincount(theirs, minlength=kinds.max() + 1)
    mask = in_reference[own] > 0
    by_chance = (np.count_nonzero(in_reference[theirs] > 1) + 1) / (len(theirs) + 1)
    allowed = min(1, by_chance + 2 * np.sqrt(2 * by_chance * (1 - by_chance) / len(theirs)))
    if mask.mean() - by_chance >= _LEAST_SEEN and binom.sf(mask.sum() - 1, count, allowed) < _CHANCE:
        text = (
            f"{share_of_rows(mask)} are also in the reference, where chance would give {percent(by_chance)}. If "
            "the model was "
            "fitted on them, it looks better here than it will on new rows."
        )
        yield Finding("seen_rows", [], text, mask, size=mask.mean())
