"""The front door: holds a model, its data and the selection, and remembers results."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

import pandas as pd

from xai_widgets.context.context import Context, FitState
from xai_widgets.data.grid import Grid, default_grid, given_grid
from xai_widgets.data.table import Groups
from xai_widgets.explainers.selection import Selection
from xai_widgets.methods.effects.dependence import (
    ICE_POINTS,
    PAIR_POINTS,
    IceCurves,
    PartialDependence,
    ice,
    pdp,
)
from xai_widgets.methods.effects.interactions import interactions
from xai_widgets.methods.evaluation.metrics import evaluate
from xai_widgets.methods.importance.comparison import compare_importance
from xai_widgets.methods.importance.permutation import PermutationImportance, permutation_importance
from xai_widgets.methods.lime.local_fit import Fitting
from xai_widgets.methods.lime.table import Sampling, TableLime, lime, representative_rows
from xai_widgets.methods.result import Result, counted
from xai_widgets.methods.rules.surrogate import Surrogate, surrogate_tree
from xai_widgets.methods.shap.values import ShapInteractions, ShapValues, shap_interactions, shap_values
from xai_widgets.models.outputs import Scale
from xai_widgets.runtime.arrays import detached

_REMEMBERED_BYTES = 200_000_000

Remembered = TypeVar("Remembered", bound=Result)


class Explainer:
    """Made by `explain`. Every method works without a browser; as a cell's last line it shows the dashboard.

    ``rows`` is index labels or a mask, all rows by default. ``output`` is a class label or an output's name.
    ``scale`` is ``"raw"``, where the model adds up, or ``"response"``: probability, or the target's units.
    """

    def __init__(self, model: Any, build: Callable[[], Context], show: Callable[["Explainer"], Any]) -> None:
        self._model = model
        self._build = build
        self._show = show
        self._load()
        self.selection = Selection(lambda: self.context)
        self.shared: dict[Hashable, Any] = {}
        """What this explainer's views have in common."""

    def _load(self) -> None:
        self._context = self._build()
        self._fit = FitState(self._model)
        self._results: OrderedDict[Hashable, Result] = OrderedDict()

    @property
    def context(self) -> Context:
        """What the methods work on. It is made anew if the model has been fitted again."""
        if self._fit.changed():
            self._load()
        return self._context

    def current(self) -> Context:
        """The context for the model as it answers now. This may call the model."""
        return self.context

    @property
    def X(self) -> pd.DataFrame:
        return detached(self._context.table.frame)

    @property
    def output(self) -> Hashable:
        """The class or output that is explained unless another is named."""
        return self.context.outputs.labels[self.context.output_position()]

    def shap(
        self,
        rows: Any = None,
        *,
        method: str = "auto",
        scale: Scale | None = None,
        budget: int | None = None,
        output: Hashable = None,
    ) -> ShapValues:
        """How much each column pushed each row's prediction away from the base value.

        ``budget`` is the number of model rows that a model-agnostic method may spend on each row.
        """
        context = self.context
        positions = context.table.row_positions(rows)
        position = context.output_position(output)
        key = ("shap", position, method, scale, budget) if rows is None else None
        return self._remember(key, lambda: shap_values(context, positions, position, method, scale, budget))

    def shap_interactions(
        self, rows: Any = None, *, scale: Scale | None = None, output: Hashable = None
    ) -> ShapInteractions:
        """Each SHAP value, split into a main effect and a share of each pair's interaction."""
        context = self.context
        return shap_interactions(
            context, context.table.row_positions(rows), context.output_position(output), scale
        )

    def ice(
        self,
        feature: Hashable,
        *,
        grid: Any = None,
        rows: Any = None,
        scale: Scale = "response",
        output: Hashable = None,
    ) -> IceCurves:
        """Each row's prediction as one column is set to each value of a grid."""
        context = self.context
        points = self._grid(feature, grid, ICE_POINTS)
        positions = context.table.row_positions(rows)
        return ice(context, points, positions, context.output_position(output), scale)

    def pdp(
        self,
        feature: Any,
        *,
        grid: Any = None,
        rows: Any = None,
        scale: Scale = "response",
        output: Hashable = None,
    ) -> PartialDependence:
        """The mean prediction as one column, or a pair, is set to each value of a grid."""
        context = self.context
        if not isinstance(feature, list | tuple) or feature in context.table.names.tolist():
            grids = [self._grid(feature, grid, ICE_POINTS)]
        elif len(feature) == 1:
            grids = [self._grid(feature[0], grid, ICE_POINTS)]
        else:
            grid = (None, None) if grid is None else grid
            if len(feature) != 2 or len(grid) != 2:
                raise ValueError("pdp takes one column and one list as its grid, or a pair of each.")
            grids = [
                self._grid(name, values, PAIR_POINTS) for name, values in zip(feature, grid, strict=True)
            ]
            if grids[0].feature is grids[1].feature:
                raise ValueError(f"The pair names {feature[0]!r} twice. Name two different columns.")
        return pdp(context, grids, context.table.row_positions(rows), context.output_position(output), scale)

    def interactions(
        self, *, output: Hashable = None, max_rows: int | None = None, max_columns: int | None = None
    ) -> pd.DataFrame:
        """Pairs of columns, those that interact most first.

        ``strength`` is the size of the interaction on the raw scale, and ``h2`` its share of the pair's
        joint effect. Large tables are sampled; the frame's header says so.
        """
        context = self.context
        position = context.output_position(output)
        key = ("interactions", position, max_rows, max_columns)
        return detached(context.remember(key, lambda: interactions(context, position, max_rows, max_columns)))

    def permutation_importance(
        self, *, scoring: Any = None, repeats: int = 5, groups: Groups | None = None, rows: Any = None
    ) -> PermutationImportance:
        """How much the score falls when a column is shuffled. It needs y.

        ``scoring`` is a scikit-learn scorer or its name; by default accuracy or R². Each of ``groups`` is
        shuffled as one.
        """
        context = self.context
        return permutation_importance(context, context.table.row_positions(rows), scoring, repeats, groups)

    def compare_importance(
        self, *, rows: Any = None, scoring: Any = None, output: Hashable = None
    ) -> pd.DataFrame:
        """By column: ``shap`` and ``permutation``, and for trees ``saabas``, ``gain`` and ``split_count``.

        ``shap`` and ``saabas`` are mean absolute values over ``rows``, and ``gain`` is a share of the total.
        """
        context = self.context
        positions = None if rows is None else context.table.row_positions(rows)
        return compare_importance(context, context.output_position(output), positions, scoring)

    def surrogate_tree(self, max_depth: int = 3, *, output: Hashable = None) -> Surrogate:
        """One small tree fitted to the model's predictions, with its fidelity on held-out rows."""
        context = self.context
        return surrogate_tree(context, context.output_position(output), max_depth)

    def lime(
        self,
        row: Hashable,
        *,
        n_features: int = 6,
        n_samples: int = 5_000,
        categorical: Any = None,
        kernel_width: float | None = None,
        binned: bool = True,
        locality: str = "global",
        n_neighbors: int = 1_500,
        surrogate: str = "linear",
        selection: str = "highest_weights",
        output: Hashable = None,
    ) -> TableLime:
        """A small model fitted to the big one's answers around one row.

        Only ``n_samples``, ``locality`` and ``n_neighbors`` change which rows the model is asked about; the
        other settings refit the answers that it has given.
        """
        context = self.context
        table = self.context.table
        sampling = Sampling(n_samples, locality, n_neighbors)
        fitting = Fitting(n_features, selection, surrogate)
        position = context.output_position(output)
        categories = table.feature_positions(categorical)
        return lime(
            context, table.row_position(row), position, sampling, fitting, categories, binned, kernel_width
        )

    def representative_rows(self, k: int = 5, *, output: Hashable = None) -> pd.Index:
        """The labels of k rows whose LIME explanations together cover the most of the model's behaviour."""
        context = self.context
        return context.table.labels(representative_rows(context, context.output_position(output), k))

    def evaluate(self, cutoff: float | None = None, rows: Any = None, *, output: Hashable = None) -> Any:
        """The confusion matrix, curves and figures of a classifier, or a regression's errors. It needs y.

        Scores from ``cutoff`` up count as positive: by default 0.5, or 0 for a decision score.
        """
        context = self.context
        return evaluate(context, context.output_position(output), context.table.row_positions(rows), cutoff)

    def _grid(self, name: Hashable, values: Any, points: int) -> Grid:
        table = self._context.table
        feature = table.features[table.feature_position(name)]
        return default_grid(feature, points) if values is None else given_grid(feature, values)

    def _remember(self, key: Hashable, compute: Callable[[], Remembered]) -> Remembered:
        if key is None:
            return compute()
        result = self._results.pop(key, None) or compute()
        self._results[key] = result
        while (
            len(self._results) > 1 and sum(kept.nbytes for kept in self._results.values()) > _REMEMBERED_BYTES
        ):
            self._results.popitem(last=False)
        return cast(Remembered, result)

    @property
    def summary(self) -> str:
        context = self.context
        quantity = context.outputs.describe(context.output_position(), "response")
        return f"{repr(self).strip('<>')}. It explains the {quantity}."

    def __repr__(self) -> str:
        table = self._context.table
        model = (
            "SHAP values"
            if self._model is None
            else getattr(self._model, "__name__", type(self._model).__name__)
        )
        return (
            f"<Explainer of {model}: {counted(len(table), 'row')}, {counted(len(table.features), 'column')}>"
        )

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self._show(self)._repr_mimebundle_(**options)
