"""A matrix of one-way and two-way partial dependence, with pairs ranked by how much they interact."""

from collections.abc import Hashable, Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.grid import Grid, Spacing
from xai_widgets.explainers.table import Explainer
from xai_widgets.methods.effects.dependence import pdp
from xai_widgets.methods.effects.interactions import interactions
from xai_widgets.methods.importance.screening import ranked_features
from xai_widgets.models.outputs import Scale
from xai_widgets.models.target import observed
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.widgets.core.view import Columns, View, choice, quantity, switch
from xai_widgets.widgets.core.worker import Filling, Job
from xai_widgets.widgets.messages.axis import display_order, pack_axis
from xai_widgets.widgets.messages.codec import Payload, pack

_POINTS = 12
_OPENING_COLUMNS = 4
_LISTED_PAIRS = 12
# columns, and rows to average over
_FILED_FROM_TREES = (16, 2_000)
_FILED_FROM_CALLS = (6, 500)


class PDPGrid(View):
    """Which columns act together. Click a pair to enlarge it, and drag over its cells to select their rows."""

    _module = "pdp-grid"
    _inputs = ("features", "pair", "axes", "scale")
    _computed_ahead = ("pair",)

    features = Columns("The columns of the matrix; by default those of the strongest pairs.", 2, 8)
    pair = Columns("The enlarged pair; by default the strongest.", 2, 2)
    kind = choice("heatmap", "contour", help="How the enlarged pair is drawn.")
    effect = choice("joint", "interaction", help="The whole effect, or what the one-way effects leave over.")
    axes = choice("quantile", "even", help="Cells that hold like numbers of rows, or cells of like width.")
    observed = switch(False, "Show the observed outcome and the count in each cell. It needs y.")
    scale = choice("response", "raw", help="Probability or the target's units, or where the model adds up.")

    def __init__(self, explainer: Explainer, features: Any = None, **traits: Any) -> None:
        self._surfaces: _Surfaces | None = None
        if isinstance(explainer, Explainer):
            if len(explainer.context.table.features) < 2:
                raise ValueError("PDPGrid needs at least two columns. For one, use ICEPlot.")
            traits.setdefault("observed", explainer.context.target is not None)
        super().__init__(explainer, features=features, **traits)

    def _open(self, names: list[Hashable]) -> None:
        if len(names) > 1:
            self.pair = names

    def _ahead(self, alone: bool) -> Payload:
        self._finish(lambda: self.features is not None and self.pair is not None)
        context = self.context
        output = self.context.output_position(self.output)
        count, rows = _FILED_FROM_TREES if context.is_trees else _FILED_FROM_CALLS
        pair = PDPGrid.pair.positions(self, self.pair)
        columns = self._offered(output, count, PDPGrid.features.positions(self, self.features) + pair)
        *_, last = _Surfaces(context, output, self.scale, self.axes, self._link.rows, rows).stages(
            columns, pair
        )
        data = last["_data"]
        ranking = [each for each in data["ranking"] if {each["first"], each["second"]} <= set(columns)]
        return {"_data": data | {"ranking": ranking}, "_offered": columns}

    def _job(self, output: int) -> Job:
        context = self.context
        if self.features is None or self.pair is None:
            return lambda: iter([self._opening(context, output)])
        matrix = PDPGrid.features.positions(self, self.features)
        pair = PDPGrid.pair.positions(self, self.pair)
        settings = (context, output, self.scale, self.axes)
        if self._surfaces is None or self._surfaces.settings != settings:
            self._surfaces = _Surfaces(*settings, self._link.rows)
        surfaces = self._surfaces
        return lambda: surfaces.stages(matrix, pair)

    def _opening(self, context: Context, output: int) -> dict[str, Any]:
        ranking = _ranking(context, output)
        ranking = ranking[ranking.strength > 1e-9 * ranking.strength.max()] if context.is_trees else ranking
        pairs = [] if context.is_linear else list(zip(ranking["first"], ranking["second"], strict=True))
        influential = context.table.names[ranked_features(context, output)]
        if self.features is None:
            names = dict.fromkeys(
                [*(self.pair or ()), *(name for pair in pairs for name in pair), *influential]
            )
            return {"features": list(names)[:_OPENING_COLUMNS]}
        within = (pair for pair in pairs if set(pair) <= set(self.features))
        return {"pair": list(next(within, self.features[:2]))}


def _ranking(context: Context, output: int) -> pd.DataFrame:
    return context.remember(("quick ranking", output), lambda: interactions(context, output, effort=0.1))


class _Surfaces:
    """Keeps what it has computed, so that opening another pair computes only that pair."""

    def __init__(
        self,
        context: Context,
        output: int,
        scale: Scale,
        spacing: Spacing,
        rows: Ints,
        most: int | None = None,
    ) -> None:
        self.settings = (context, output, scale, spacing)
        self._context = context
        self._output = output
        self._scale = scale
        self._spacing = spacing
        self._rows = rows
        self._sums: dict[tuple[tuple[int, ...], int, int], Floats] = {}
        self._method = ""
        self._filling = Filling(context, len(rows[:most]), 500 if context.is_trees else 100, self._extend)
        self._wanted: list[tuple[int, ...]] = []

    def stages(self, matrix: list[int], pair: list[int]) -> Iterator[dict[str, Any]]:
        columns = list(dict.fromkeys(matrix + pair))
        pairs = dict.fromkeys([*combinations(sorted(matrix), 2), tuple(sorted(pair))])
        self._wanted = wanted = [*((column,) for column in columns), *pairs]
        filling = self._filling
        if filling.parts and filling.more:
            yield {"_data": self._packed(wanted)}
        for _ in filling.stages():
            yield {"_data": self._packed(wanted), "more": filling.more}

    def _grid(self, column: int) -> Grid:
        return self._context.grid(column, _POINTS, self._spacing, _POINTS)

    def _extend(self, stage: slice) -> slice:
        for columns in self._wanted:
            self._sum(columns, stage)
        return stage

    def _sum(self, columns: tuple[int, ...], stage: slice) -> Floats:
        key = (columns, stage.start, stage.stop)
        if key not in self._sums:
            rows = self._rows[stage]
            result = pdp(
                self._context, [self._grid(column) for column in columns], rows, self._output, self._scale
            )
            self._sums[key] = result.values.to_numpy() * len(rows)
            self._method = result.method_in_words
        return self._sums[key]

    def _packed(self, wanted: list[tuple[int, ...]]) -> Payload:
        context = self._context
        stages = list(self._filling.parts)
        count = stages[-1].stop
        means = {columns: sum(self._sum(columns, stage) for stage in stages) / count for columns in wanted}
        singles = [columns[0] for columns in wanted if len(columns) == 1]
        orders = {
            column: display_order(self._grid(column), self._sum((column,), stages[0])) for column in singles
        }
        ranking = _ranking(context, self._output)
        position = context.table.feature_position
        ranked = [
            {
                "first": position(pair.first),
                "second": position(pair.second),
                "strength": pair.strength,
                "h2": pair.h2,
                "rank": rank + 1,
            }
            for rank, pair in enumerate(ranking.itertuples())
        ]
        outcomes = observed(context.target, context.outputs, self._output)
        return {
            "axes": [
                pack_axis(self._grid(column).take(order), column, self._rows)
                | {"mean": pack(means[column,][order])}
                for column, order in orders.items()
            ],
            "surfaces": [
                {
                    "first": columns[0],
                    "second": columns[1],
                    "values": pack(means[columns][np.ix_(*map(orders.get, columns))]),
                }
                for columns in wanted
                if len(columns) == 2
            ],
            "ranking": [
                pair
                for pair in ranked
                if pair["rank"] <= _LISTED_PAIRS or {pair["first"], pair["second"]} <= set(singles)
            ],
            "rankingNote": ranking.columns.name or "",
            "outcomes": None if outcomes is None else pack(outcomes[self._rows], "float32"),
            "count": count,
            "spacing": self._spacing,
            "quantity": quantity(context, self._output, self._scale),
            "method": self._method,
        }
