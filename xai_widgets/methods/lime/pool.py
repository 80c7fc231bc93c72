"""The rows that tabular LIME draws its values from, and the samples that it makes of them.

Each feature is drawn by itself, as in Ribeiro, Singh and Guestrin (2016), but from its real values: evenly spread
points are read as quantiles. The model is so never asked about a value that does not occur.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.features import Feature
from xai_widgets.data.table import Table, recombine, stack
from xai_widgets.data.weights import weighted_draw
from xai_widgets.errors import check_choice, check_count
from xai_widgets.methods.lime.local_fit import spread_points
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.work import spans, tracked

LOCALITIES = ("global", "local")
_POOL_ROWS = 50_000
_POOL_CELLS = 10_000_000
_NANOSECONDS_PER_UNIT = {"date": 1e6, "duration": 1e9}
_NANOSECOND_DTYPES = ("datetime64[ns", "timedelta64[ns", "timestamp[ns", "duration[ns")
_SPLIT = 4096  # a 64-bit integer's quotient by this fits a float
_MOST_NEIGHBOURS = 1_500


@dataclass(frozen=True)
class Sampling:
    """The settings that decide which rows the model is asked about."""

    n_samples: int = 5_000
    locality: str = "global"
    n_neighbors: int | None = None

    def __post_init__(self) -> None:
        check_choice("locality", self.locality, LOCALITIES)
        if self.n_neighbors is not None:
            check_count("n_neighbors", self.n_neighbors, 2)


@dataclass(frozen=True)
class Marginal:
    """One feature's finite values in the pool."""

    values: Floats
    """In rising order."""
    rows: Ints
    """The row of the pool's table that holds each."""
    has_gaps: bool
    """Whether the pool also has missing or infinite values."""

    @cached_property
    def deviation(self) -> float:
        return float(self.values.std()) or 1.0

    @cached_property
    def bin_edges(self) -> Ints:
        """The places in `values` at which a quartile ends, except that no bin is left empty at the top."""
        largest = self.values[-1]
        edges = (len(self.values) - 1) * np.array([1, 2, 3]) // 4
        if self.values[edges[0]] == largest:
            # Most rows have the largest value, which then needs a bin of its own.
            return np.flatnonzero(self.values < largest)[-1:]
        return np.asarray(edges[self.values[edges] < largest])


@dataclass(frozen=True)
class Axis:
    """Turns the values of one of the pool's features into numbers, of which only the differences count."""

    feature: Feature

    def places(self, feature: Feature, rows: Ints | slice) -> Floats:
        """`feature` is this axis's, in the pool's table or in the explained one."""
        if self.feature.kind == "category":
            return self.feature.to_numbers(feature.values(rows))
        numbers = feature.numbers(rows)
        integers = _as_integers(feature.series.iloc[rows])
        if integers is None:
            return numbers - self._origin
        # A float cannot hold every large integer or nanosecond, so the origin is subtracted before any rounding.
        per_unit = _NANOSECONDS_PER_UNIT.get(feature.kind, 1)
        quotient, remainder = np.divmod(integers, _SPLIT)
        offsets = (quotient * float(_SPLIT) - self._origin * per_unit + remainder) / per_unit
        return np.where(np.isnan(numbers), np.nan, offsets)

    @cached_property
    def _origin(self) -> float:
        numbers = self.feature.numbers()
        if _as_integers(self.feature.series) is None or np.isnan(numbers).all():
            return 0.0
        return float(np.nanmedian(numbers))


def _as_integers(cells: pd.Series) -> Array | None:
    """Integers as they are, and nanosecond times as counts. None for anything else."""
    kind = cells.dtype.kind
    if kind in "iu":
        return np.asarray(cells.to_numpy(f"{kind}8", na_value=0))
    if kind in "Mm" and cells.dtype.name.startswith(_NANOSECOND_DTYPES):
        times = pd.DatetimeIndex(cells).tz_localize(None) if kind == "M" else pd.TimedeltaIndex(cells)
        return np.asarray(times.to_numpy().view(np.int64))
    return None


class Pool:
    """Some rows of a table, sorted by each feature."""

    def __init__(self, table: Table, axes: list[Axis], numbers: Floats, rows: Ints) -> None:
        self.table = table
        self.axes = axes
        self.numbers = numbers
        """Features × all the table's rows."""
        self.sorted_rows = rows[np.argsort(numbers[:, rows], axis=1, kind="stable")]
        self.sorted_numbers = np.take_along_axis(numbers, self.sorted_rows, axis=1)
        self.marginals = [self._marginal(feature) for feature in range(len(numbers))]

    def __len__(self) -> int:
        return int(self.sorted_rows.shape[1])

    def nearest(self, instance: Floats, count: int) -> "Pool":
        rows = np.argsort(self._distances(instance), kind="stable")[:count]
        return Pool(self.table, self.axes, self.numbers, rows)

    def _marginal(self, feature: int) -> Marginal:
        numbers = self.sorted_numbers[feature]
        start = np.searchsorted(numbers, -np.inf, "right")
        stop = np.searchsorted(numbers, np.inf)
        has_gaps = bool(stop - start < len(numbers))
        return Marginal(numbers[start:stop], self.sorted_rows[feature, start:stop], has_gaps)

    def _distances(self, instance: Floats) -> Floats:
        """Like Gower's distance, but on ranks, so that outliers do not flatten a column."""
        total = np.zeros(self.numbers.shape[1])
        for position, feature in enumerate(self.table.features):
            numbers = self.numbers[position]
            value = instance[position]
            if np.isnan(value):
                total += np.where(np.isnan(numbers), 0, 1)
            elif feature.kind == "category":
                total += np.where(numbers == value, 0, 1)
            else:
                ranks = np.searchsorted(self.sorted_numbers[position], numbers) / len(numbers)
                instance_rank = np.searchsorted(self.sorted_numbers[position], value) / len(numbers)
                total += np.where(np.isnan(numbers), 1, np.abs(ranks - instance_rank))
        return total


@dataclass(frozen=True)
class Samples:
    pool: Pool
    donors: Ints
    """Features × samples: the row of the pool's table that each value comes from."""
    numbers: Floats
    """Features × samples."""
    responses: Floats
    """Samples × outputs."""


def whole_pool(context: Context) -> Pool:
    """The background, or else a sample of the table."""
    table = context.table
    most = min(_POOL_ROWS, _POOL_CELLS // table.frame.shape[1])
    if context.background is None:
        rows = table.take(np.sort(context.rows.draw(most)))
    else:
        rows = stack(table.take(slice(0)), context.reference)
        if np.ptp(context.reference_weights):
            rows = rows.take(np.sort(weighted_draw(context.reference_weights, most, context.options.seed)))
    source = table.with_rows(rows)
    axes = [Axis(feature) for feature in source.features]
    numbers = np.array([axis.places(axis.feature, slice(None)) for axis in axes])
    return Pool(source, axes, numbers, np.arange(len(rows)))


def draw_samples(context: Context, pool: Pool, row: int, instance: Floats, sampling: Sampling) -> Samples:
    """Draws the samples and asks the model about them."""
    points = spread_points(sampling.n_samples, len(instance), context.options.seed)
    if sampling.locality == "local":
        pool = pool.nearest(
            instance, sampling.n_neighbors or int(np.clip(len(pool) // 4, 2, _MOST_NEIGHBOURS))
        )
    ranks = np.ascontiguousarray(points.T * len(pool), np.intp)
    donors = np.take_along_axis(pool.sorted_rows, ranks, axis=1)
    batches = spans(sampling.n_samples, context.model.batch_rows)
    responses = []
    for batch in tracked(batches, len(batches), "LIME"):
        rows = recombine(pool.table.frame, donors[context.table.feature_of_column, batch])
        if context.table.other_columns is not None:  # they get no term, so they stay as the row has them
            rows.isetitem(rows.shape[1] - 1, context.table.frame.iat[row, -1])
        responses.append(context.model.predict(rows, "response"))
    numbers = np.take_along_axis(pool.sorted_numbers, ranks, axis=1)
    return Samples(pool, donors, numbers, np.concatenate(responses))
