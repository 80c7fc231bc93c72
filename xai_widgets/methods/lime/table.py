"""LIME for tables: a small model fitted to the big one's answers around one row."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context, cached
from xai_widgets.data.features import Feature
from xai_widgets.data.table import Table, recombine, stack
from xai_widgets.errors import check_choice, check_count
from xai_widgets.methods.lime.local_fit import (
    Fitting,
    Lime,
    Neighbourhood,
    check_width,
    fit_locally,
    spread_points,
)
from xai_widgets.methods.result import counted
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.work import spans, tracked

LOCALITIES = ("global", "local")
_POOL_ROWS = 50_000
_POOL_CELLS = 10_000_000
_CANDIDATES = 100
_BLOCK_ROWS = 64


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TableLime(Lime):
    conditions: pd.Series
    """What each weight is for, such as ``28 < age ≤ 37``. A continuous weight is for one standard deviation more."""
    slopes: pd.Series
    """For the continuous weights: per unit of the column."""


@dataclass(frozen=True)
class Sampling:
    """The settings that decide which rows the model is asked about."""

    n_samples: int = 5_000
    locality: str = "global"
    n_neighbors: int = 1_500

    def __post_init__(self) -> None:
        check_choice("locality", self.locality, LOCALITIES)
        check_count("n_neighbors", self.n_neighbors, 2)


class _Pool(NamedTuple):
    """The rows that values are drawn from."""

    table: Table
    numbers: Floats
    """Features × rows."""
    orders: Array
    """Per feature, the rows in order of value."""
    ordered: Floats
    """Their values."""

    def of(self, rows: Ints) -> "_Pool":
        orders = rows[np.argsort(self.numbers[:, rows], axis=1, kind="stable")]
        return self._replace(orders=orders, ordered=np.take_along_axis(self.numbers, orders, axis=1))


class _Samples(NamedTuple):
    pool: _Pool
    drawn: Floats
    """Features × samples."""
    responses: Floats


def lime(
    context: Context,
    row: int,
    output: int,
    sampling: Sampling,
    fitting: Fitting,
    categorical: Collection[int] = (),
    binned: bool = True,
    kernel_width: float | None = None,
) -> TableLime:
    names = context.table.names
    width = 0.75 * np.sqrt(len(names)) if kernel_width is None else check_width(kernel_width)
    whole = context.remember("lime pool", lambda: _pool(context))
    block, place = divmod(row, _BLOCK_ROWS)
    own_rows = context.remember(("lime rows", block), lambda: _own_rows(context, whole, block))
    places = own_rows[0][:, place]
    own_responses = own_rows[1][place]
    # Samples from the whole data do not depend on the row, so all rows share them.
    key = ("lime samples", sampling, row if sampling.locality == "local" else None)
    samples = context.remember(key, lambda: _sample(context, whole, places, sampling))
    pool = samples.pool
    columns = []
    gaps = []
    scales = {}
    conditions: list[Callable[[], str]] = []  # only the chosen columns' are put into words
    for j, feature in enumerate(context.table.features):
        own = places[j]
        drawn = samples.drawn[j]
        ordered = pool.ordered[j]
        finite = slice(np.searchsorted(ordered, -np.inf, "right"), np.searchsorted(ordered, np.inf))
        if (
            feature.kind == "category"
            or j in categorical
            or not np.isfinite(own)
            or finite.start == finite.stop
        ):
            conditions.append(partial(_equality, feature, row, own))
            columns.append(np.isnan(drawn) if np.isnan(own) else drawn == own)
        elif binned:
            low, high, condition = _bin(pool.table.features[j], ordered[finite], pool.orders[j, finite], own)
            conditions.append(condition)
            columns.append((drawn > low) & (drawn <= high))
        else:
            scales[j] = ordered[finite].std() or 1.0
            conditions.append(
                partial("{} + {:.3g}{}".format, feature.name, scales[j], _UNITS.get(feature.kind, ""))
            )
            columns.append(np.where(np.isfinite(drawn), (drawn - own) / scales[j], 0))
            gaps += [~np.isfinite(drawn)] * (len(ordered[finite]) < len(ordered))
    design = np.array(columns + gaps, float).T
    centre = np.array([j not in scales for j in range(len(names))] + [0] * len(gaps), float)
    distances = sum(np.square(column) if j in scales else ~column for j, column in enumerate(columns)) + sum(
        gaps
    )
    nearness = np.exp(distances / (-2 * width**2))
    around = Neighbourhood(names, design, centre, nearness, samples.responses, own_responses)
    fields = fit_locally(around, context.outputs, output, fitting)
    weights = fields["weights"]
    chosen = names.get_indexer(fields["weights"].index)
    sloped = np.isin(chosen, list(scales))
    source = "its nearest " if sampling.locality == "local" else ""
    return TableLime(
        conditions=pd.Series([conditions[j]() for j in chosen], index=weights.index, dtype=object),
        slopes=weights[sloped] / [scales[j] for j in chosen[sloped]],
        note=f"values drawn from {source}{counted(pool.orders.shape[1], 'row')}",
        **fields,
    )


_UNITS = {"date": " ms", "duration": " s"}


def _sample(context: Context, pool: _Pool, own: Floats, sampling: Sampling) -> _Samples:
    table = context.table
    count = sampling.n_samples
    points = spread_points(count, len(own), context.seed)
    if sampling.locality == "local":
        pool = pool.of(np.argsort(_distances(pool, own), kind="stable")[: sampling.n_neighbors])
    # Evenly spread points become evenly spread quantiles, so each column gets its real values in their real shares.
    ranks = np.ascontiguousarray(points.T * pool.orders.shape[1], np.intp)
    donors = np.take_along_axis(pool.orders, ranks, axis=1)
    ordered = pool.ordered
    batches = spans(count, context.model.batch_rows)
    mixed = (recombine(pool.table.frame, donors[table.feature_of_column, batch]) for batch in batches)
    responses = [context.model.predict(rows, "response") for rows in tracked(mixed, len(batches), "LIME")]
    return _Samples(pool, np.take_along_axis(ordered, ranks, axis=1), np.concatenate(responses))


def _pool(context: Context) -> _Pool:
    table = context.table
    most = min(_POOL_ROWS, _POOL_CELLS // context.table.frame.shape[1])
    rows = (
        table.take(context.sample(most))
        if context.background is None
        else stack(table.take(slice(0)), context.background)
    )
    pool = table.with_rows(rows)
    numbers = np.array([feature.numbers() for feature in pool.features])
    return _Pool(pool, numbers, numbers, numbers).of(np.arange(len(rows)))


def _own_rows(context: Context, pool: _Pool, block: int) -> tuple[Floats, Floats]:
    """A block of rows' places on the pool's axes, where categories may have other codes, and their responses.

    A model takes about as long for a block as for one row, and people step through rows.
    """
    rows = slice(block * _BLOCK_ROWS, (block + 1) * _BLOCK_ROWS)
    places = [
        theirs.to_numbers(ours.values(rows)) if theirs.kind == "category" else ours.numbers(rows)
        for theirs, ours in zip(pool.table.features, context.table.features, strict=True)
    ]
    return np.array(places), context.model.predict(context.table.take(rows), "response")


def _distances(pool: _Pool, own: Floats) -> Floats:
    """Like Gower's distance, but on ranks, so that outliers do not flatten a column."""
    total = np.zeros(pool.numbers.shape[1])
    for feature, numbers, ordered, value in zip(
        pool.table.features, pool.numbers, pool.ordered, own, strict=True
    ):
        if feature.kind == "category" or np.isnan(value):
            total += ~np.isnan(numbers) if np.isnan(value) else numbers != value
        else:
            ranks = np.searchsorted(ordered, np.append(numbers, value)) / len(numbers)
            total += np.where(np.isnan(numbers), 1, np.abs(ranks[:-1] - ranks[-1]))
    return total


def _bin(feature: Feature, ordered: Floats, rows: Ints, own: float) -> tuple[float, float, Callable[[], str]]:
    """The quartile that holds the value: its edges, and its condition in words."""
    edges = (len(ordered) - 1) * np.array([1, 2, 3]) // 4
    if (
        ordered[edges[0]] == ordered[-1]
    ):  # most rows have the largest value, which then needs a bin of its own
        edges = np.flatnonzero(ordered < ordered[-1])[-1:]
    edges = edges[ordered[edges] < ordered[-1]]
    values = ordered[edges]
    below = edges[values < own][-1:]
    above = edges[values >= own][:1]
    low = max(ordered[below], default=-np.inf)
    high = min(ordered[above], default=np.inf)
    return low, high, partial(_between, feature, rows[below], rows[above])


def _equality(feature: Feature, row: int, own: float) -> str:
    value = feature.values(slice(row, row + 1)).iloc[0]
    return f"{feature.name} is missing" if np.isnan(own) else f"{feature.name} = {value}"


def _between(feature: Feature, below: Ints, above: Ints) -> str:
    name = feature.name
    low = _edge_text(feature, below)
    high = _edge_text(feature, above)
    if low:
        return f"{low} < {name} ≤ {high}" if high else f"{name} > {low}"
    return f"{name} ≤ {high}" if high else f"{name} is present"


def _edge_text(feature: Feature, rows: Ints) -> str:
    if not len(rows):
        return ""
    value = feature.series.iloc[rows[0]]
    return (
        f"{value:.6g}"
        if isinstance(value, float | np.floating) and abs(float(value)) < 1e6
        else str(value).removesuffix(" 00:00:00")
    )


@cached
def representative_rows(context: Context, output: int, count: int) -> Ints:
    """The submodular pick (Ribeiro et al. 2016): rows whose explanations together cover the weightiest conditions."""
    check_count("k", count, 1, min(len(context.table), 1_000))
    candidates = context.sample(max(_CANDIDATES, 2 * count))
    settings = Sampling(), Fitting(6)
    results = [
        lime(context, row, output, *settings) for row in tracked(candidates, len(candidates), "Picking rows")
    ]
    sizes = pd.DataFrame(
        [dict(zip(each.conditions, each.weights.abs(), strict=True)) for each in results], index=candidates
    ).fillna(0)
    covers = sizes.to_numpy() > 0
    worth = np.sqrt(sizes.sum().to_numpy())
    picked: list[int] = []
    for _ in range(count):
        gains = covers @ worth
        gains[picked] = -1
        picked.append(int(gains.argmax()))
        worth = worth * ~covers[picked[-1]]
    return candidates[picked]
