"""The explainer of a table: holds a model, its data and the selection, and hands requests to the methods."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.context.memory import Memory
from xai_widgets.data.grid import Grid, Spacing, default_grid, given_grid
from xai_widgets.data.table import Groups
from xai_widgets.explainers.base import BaseExplainer
from xai_widgets.explainers.checks import CheckingMethods
from xai_widgets.explainers.decisions import DecisionMethods
from xai_widgets.explainers.selection import Selection
from xai_widgets.methods.effects.ale import ALE_POINTS, AccumulatedEffects, ale
from xai_widgets.methods.effects.dependence import (
    ICE_POINTS,
    PAIR_POINTS,
    IceCurves,
    PartialDependence,
    ice,
    pdp,
)
from xai_widgets.methods.effects.interactions import TREE_ROWS, interactions
from xai_widgets.methods.importance.comparison import compare_importance
from xai_widgets.methods.importance.permutation import PermutationImportance, permutation_importance
from xai_widgets.methods.lime.local_fit import Fitting
from xai_widgets.methods.lime.table import Sampling, TableLime, lime, representative_rows
from xai_widgets.methods.result import counted
from xai_widgets.methods.rules.surrogate import Surrogate, surrogate_tree
from xai_widgets.methods.shap.sparse import with_columns_of
from xai_widgets.methods.shap.values import (
    ShapInteractions,
    ShapValues,
    shap_interactions,
    shap_of_all_rows,
    shap_of_each_output,
    shap_values,
)
from xai_widgets.models.outputs import Scale
from xai_widgets.runtime.arrays import Floats, detached
from xai_widgets.runtime.free_memory import require_memory


class Explainer(BaseExplainer, DecisionMethods, CheckingMethods):
    """A model and a table, with every way to explain the one on the other.

    `explain` makes it. Every method works without a browser; as a cell's last line it shows the `Dashboard`.
    If the model is fitted again or changed in place, the results follow.

    Attributes
    ----------
    selection : Selection
        The rows that all of its views highlight.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"rooms": [1, 2, 3], "floor": [0, 4, 2]})
    >>> xw.explain(lambda rows: 100 * rows.rooms + 5 * rows.floor, X)
    <Explainer of <lambda>: 3 rows, 2 columns>
    """

    def __init__(self, model: Any, build: Callable[[], Context], view: Callable[["Explainer"], Any]) -> None:
        self._build = build
        super().__init__(model, view)
        self.selection = Selection(self._context.table, self.current)
        self.shared: dict[Hashable, Any] = {}
        """The hidden widgets that link this explainer's views."""

    def _read_model(self) -> Memory:
        self._context = self._build()
        return self._context.memory

    def _probe_answers(self) -> Floats:
        return self._context.model.probe_answers() if self._context.has_model else super()._probe_answers()

    def _first_answers(self) -> Floats:
        return (
            self._context.model.first_probe_answers if self._context.has_model else super()._first_answers()
        )

    @property
    def context(self) -> Context:
        """What the methods and views work on. It is made anew if the model has been fitted again.

        :meta private:
        """
        self._notice_refit()
        return self._context

    def current(self) -> Context:
        """Return the context, after asking the model about a few rows to see whether it has changed.

        :meta private:
        """
        self._notice_change()
        return self._context

    @property
    def X(self) -> pd.DataFrame:
        """A copy of the explained rows."""
        return detached(self._context.table.frame)

    @property
    def output(self) -> Hashable:
        """The class or output that is explained unless another is named."""
        context = self.context
        return context.outputs.labels[context.output_position()]

    def shap(
        self,
        rows: Any = None,
        *,
        method: str = "auto",
        scale: Scale | None = None,
        budget: int | None = None,
        output: Hashable = None,
    ) -> ShapValues:
        """Compute how much each column pushed each row's prediction away from the base value.

        Parameters
        ----------
        rows : index labels or a mask, optional
            The rows to explain. By default all.
        method : {"auto", "tree_path", "tree", "linear", "rbf", "members", "exact", "sampling", "deep"}
            - "tree_path": exact, from the trees. An absent column follows the training rows at each split.
            - "tree": exact, from the trees. An absent column comes from the background.
            - "linear": exact, from a linear model's weights.
            - "rbf": exact, from an RBF kernel machine's support vectors.
            - "members": exact, added up over a wrapper's trees, linear models and RBF machines.
            - "exact": asks the model about every set of columns, against the background.
            - "sampling": an estimate with standard errors, for any model.
            - "deep": Deep SHAP for a PyTorch network, which approximates Shapley values.
            - "auto", the default: the first of these that the model and the budget allow, but never "deep". With a
              background it takes "tree" for trees.
        scale : {"raw", "response"}, optional
            "raw" is where the model adds up, such as log-odds. "response" is probability, or the target's units.
            By default raw for networks and for models that add up, and response for others.
        budget : int, optional
            How many rows the model may be asked about for each explained row. By default the one given to
            `explain`; or else 30,000, or 100 for each column if that is more.
        output : class label or output name, optional
            By default the explainer's.

        Returns
        -------
        ShapValues
            Its `base_value` plus a row's `values` is that row's `prediction`.

        Raises
        ------
        UnsupportedError
            If a method that is asked for by name cannot serve this model.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"rooms": [1, 2, 3], "floor": [0, 4, 2]})
        >>> ex = xw.explain(lambda rows: 100 * rows.rooms + 5 * rows.floor, X)
        >>> ex.shap([0]).values.round()
           rooms  floor
        0 -100.0  -10.0
        """
        context = self.current()
        position = context.output_position(output)
        if rows is None:
            return shap_of_all_rows(context, position, method, scale, budget)
        return shap_values(
            *with_columns_of(context, context.table.row_positions(rows)), position, method, scale, budget
        )

    def shap_by_output(
        self, rows: Any = None, *, method: str = "auto", scale: Scale | None = None, budget: int | None = None
    ) -> dict[Hashable, ShapValues]:
        """Compute SHAP values for every class or output. For trees, this is quicker than `shap` for each in turn.

        Parameters
        ----------
        rows : index labels or a mask, optional
            The rows to explain. By default all.
        method : str
            As in `shap`.
        scale : {"raw", "response"}, optional
            As in `shap`.
        budget : int, optional
            As in `shap`, for each output.

        Returns
        -------
        dict
            From each class label or output name to its `ShapValues`, in the model's order.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X = pd.DataFrame({"rooms": [1, 2, 3]})
        >>> model = DecisionTreeClassifier().fit(X, ["flat", "house", "villa"])
        >>> xw.explain(model, X).shap_by_output()["villa"].prediction.tolist()
        [0.0, 0.0, 1.0]
        """
        context = self.current()
        context, positions = with_columns_of(context, context.table.row_positions(rows))
        labels = context.outputs.labels
        size = len(positions) * len(context.table.features) * len(labels)
        require_memory(2 * size, "These SHAP values", "Pass fewer rows with rows=, or one output to shap.")
        return dict(zip(labels, shap_of_each_output(context, positions, method, scale, budget), strict=True))

    def shap_interactions(
        self, rows: Any = None, *, scale: Scale | None = None, output: Hashable = None
    ) -> ShapInteractions:
        """Split each SHAP value into a main effect and a share of each pair's interaction.

        Parameters
        ----------
        rows : index labels or a mask, optional
            The rows to explain. By default all.
        scale : {"raw", "response"}, optional
            As in `shap`.
        output : class label or output name, optional
            By default the explainer's.

        Returns
        -------
        ShapInteractions
            Its `values` are rows × columns × columns.

        Raises
        ------
        TooLargeError
            If the model can only be called, and has too many columns to try every set of them.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"width": [0, 2], "length": [0, 4]})
        >>> ex = xw.explain(lambda rows: rows.width * rows.length, X, background=X[:1])
        >>> ex.shap_interactions([1]).values[0].round().tolist()
        [[0.0, 4.0], [4.0, 0.0]]
        """
        context = self.current()
        positions = context.table.row_positions(rows)
        return shap_interactions(context, positions, context.output_position(output), scale)

    def ice(
        self,
        feature: Hashable,
        *,
        grid: Any = None,
        rows: Any = None,
        scale: Scale = "response",
        output: Hashable = None,
    ) -> IceCurves:
        """Compute each row's prediction as one column is set to each value of a grid.

        Parameters
        ----------
        feature : column or group name
            The column to vary. It may be one of a group's.
        grid : list, optional
            Its values. By default up to 50 that occur in `X`, and "missing" if the column has gaps.
        rows : index labels or a mask, optional
            By default all.
        scale : {"response", "raw"}, default "response"
            Probability or the target's units, or else the scale where the model adds up.
        output : class label or output name, optional
            By default the explainer's.

        Returns
        -------
        IceCurves
            Its `curves` are rows × grid, and `average` is their mean.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"rooms": [1, 2, 3], "floor": [0, 4, 2]})
        >>> ex = xw.explain(lambda rows: 100 * rows.rooms + 5 * rows.floor, X)
        >>> ex.ice("rooms", grid=[1, 4]).curves.loc[1].tolist()
        [120.0, 420.0]
        """
        context, feature = _holding(self.current(), feature)
        points = _grid(context, feature, grid, ICE_POINTS)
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
        """Compute the mean prediction as one column, or a pair, is set to each value of a grid.

        Parameters
        ----------
        feature : column name, or a pair of them
            What to vary.
        grid : list, or a pair of lists, optional
            The values. By default up to 50 that occur in `X`, or 20 a side for a pair.
        rows : index labels or a mask, optional
            The rows to average over. By default all.
        scale : {"response", "raw"}, default "response"
            Probability or the target's units, or else the scale where the model adds up.
        output : class label or output name, optional
            By default the explainer's.

        Returns
        -------
        PartialDependence
            Its `values` are the means, and `support` counts the real rows near each point.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"rooms": [1, 2, 3], "floor": [0, 4, 2]})
        >>> ex = xw.explain(lambda rows: 100 * rows.rooms + 5 * rows.floor, X)
        >>> ex.pdp("rooms").values.to_dict()
        {1: 110.0, 2: 210.0, 3: 310.0}
        """
        context, feature = _holding(self.current(), feature)
        grids = _grids(context, feature, grid)
        positions = context.table.row_positions(rows)
        return pdp(context, grids, positions, context.output_position(output), scale)

    def ale(
        self,
        feature: Hashable,
        *,
        grid: Any = None,
        rows: Any = None,
        scale: Scale = "response",
        output: Hashable = None,
    ) -> AccumulatedEffects:
        """Compute a column's accumulated local effects, which hold even where it is tied to other columns.

        Unlike `pdp`, it moves each row only to the grid's points on either side of its own value, and adds up the
        mean changes. That takes two predictions for each row, and every one is the model's own.

        Parameters
        ----------
        feature : column or group name
            The column to vary.
        grid : list, optional
            Its values. By default up to 41 that cut the rows into like shares. Categories are walked in the order
            given; or by default from each to the one whose rows are most alike in the other columns.
        rows : index labels or a mask, optional
            By default all. Those whose value is missing or off the grid are left out.
        scale : {"response", "raw"}, default "response"
            Probability or the target's units, or else the scale where the model adds up.
        output : class label or output name, optional
            By default the explainer's.

        Returns
        -------
        AccumulatedEffects
            Its `values` by grid point, which average 0 over the rows, and a band from `low` to `high`.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"rooms": [1, 2, 3, 3], "floor": [0, 4, 2, 1]})
        >>> ex = xw.explain(lambda rows: 100 * rows.rooms + 5 * rows.floor, X)
        >>> ex.ale("rooms").values.round().to_dict()
        {1: -100.0, 2: 0.0, 3: 100.0}
        """
        context, feature = _holding(self.current(), feature)
        points = _grid(context, feature, grid, ALE_POINTS, "quantile")
        positions = context.table.row_positions(rows)
        return ale(
            context, points, positions, context.output_position(output), scale, keeps_order=grid is not None
        )

    def interactions(
        self, *, output: Hashable = None, max_rows: int | None = None, max_columns: int | None = None
    ) -> pd.DataFrame:
        """Rank the pairs of columns by how much they interact.

        Parameters
        ----------
        output : class label or output name, optional
            By default the explainer's.
        max_rows : int, optional
            The size of the sample. By default 10,000 for trees, and a few hundred for other models.
        max_columns : int, optional
            How many of the most influential columns to pair. By default 30 for trees, and 16 for other models.

        Returns
        -------
        pandas.DataFrame
            A row for each pair, the strongest first: `first`, `second`, `strength` (the size of the interaction on
            the raw scale) and `h2` (its share of the pair's joint effect). The header says if it is a sample.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"width": [1, 2, 4], "length": [3, 5, 4], "floor": [0, 4, 2]})
        >>> ex = xw.explain(lambda rows: rows.width * rows.length + rows.floor, X)
        >>> sorted(ex.interactions().loc[0, ["first", "second"]])
        ['length', 'width']
        """
        context = self.current()
        position = context.output_position(output)
        compute = partial(interactions, context, position, max_rows, max_columns)
        rows = context.rows.sample(max_rows if isinstance(max_rows, int) else TREE_ROWS)
        return detached(context.remember(("interactions", position, max_rows, max_columns), compute, rows))

    def permutation_importance(
        self, *, scoring: Any = None, repeats: int = 5, groups: Groups | None = None, rows: Any = None
    ) -> PermutationImportance:
        """Measure how much the model's score falls when a column is shuffled. It needs `y`.

        Parameters
        ----------
        scoring : str or callable, optional
            A scikit-learn scorer or its name. By default accuracy for a classifier, R² for a regression, and the
            adjusted Rand index for a clusterer. A ranker has no default.
        repeats : int, default 5
            The number of shuffles.
        groups : dict of lists of columns, optional
            Columns to shuffle together.
        rows : index labels or a mask, optional
            By default all. Rows whose `y` is missing are left out.

        Returns
        -------
        PermutationImportance
            Its `values` hold the `mean` and `std` of the fall, by column.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"rooms": [1, 2, 3, 4], "floor": [0, 4, 2, 1]})
        >>> ex = xw.explain(lambda rows: 100 * rows.rooms, X, y=[90, 210, 300, 410])
        >>> (ex.permutation_importance().values["mean"] > 0).to_dict()
        {'rooms': True, 'floor': False}
        """
        context = self.current()
        return permutation_importance(context, context.table.row_positions(rows), scoring, repeats, groups)

    def compare_importance(
        self, *, rows: Any = None, scoring: Any = None, output: Hashable = None
    ) -> pd.DataFrame:
        """Set several measures of importance side by side.

        Parameters
        ----------
        rows : index labels or a mask, optional
            The rows that SHAP and Saabas values are averaged over. By default all, or a sample if they would take long.
        scoring : str or callable, optional
            As in `permutation_importance`, but by default the absolute error for a regression.
        output : class label or output name, optional
            By default the explainer's.

        Returns
        -------
        pandas.DataFrame
            By column: `shap` (the mean absolute value), `permutation` (if there is `y`), and for trees `saabas`,
            `gain` (a share of the total) and `split_count`.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"rooms": [1, 3], "floor": [0, 4]})
        >>> ex = xw.explain(lambda rows: 100 * rows.rooms + 5 * rows.floor, X)
        >>> ex.compare_importance()["shap"].round().to_dict()
        {'rooms': 100.0, 'floor': 10.0}
        """
        context = self.current()
        positions = None if rows is None else context.table.row_positions(rows)
        return compare_importance(context, context.output_position(output), positions, scoring)

    def surrogate_tree(self, max_depth: int = 3, *, output: Hashable = None) -> Surrogate:
        """Fit one small tree to the model's predictions.

        Parameters
        ----------
        max_depth : int, default 3
            The most conditions in one rule.
        output : class label or output name, optional
            By default the explainer's.

        Returns
        -------
        Surrogate
            Its `rules`, and its `fidelity`: the R² against the model on rows that it was not fitted on.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"floor": [0, 1, 2, 3] * 25})
        >>> ex = xw.explain(lambda rows: 20.0 * (rows.floor > 0), X)
        >>> sorted(ex.surrogate_tree(max_depth=1).rules.prediction)
        [0.0, 20.0]
        """
        context = self.current()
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
        bins: str = "model",
        locality: str = "global",
        n_neighbors: int | None = None,
        surrogate: str = "linear",
        selection: str = "highest_weights",
        output: Hashable = None,
    ) -> TableLime:
        """Fit a small model to the big one's answers around one row.

        Only `n_samples`, `locality` and `n_neighbors` change which rows the model is asked about. The other
        settings refit the answers that it has given.

        Parameters
        ----------
        row : index label
            The row to explain.
        n_features : int, default 6
            How many columns the explanation names.
        n_samples : int, default 5000
            How many made-up rows the model is asked about.
        categorical : list of columns, optional
            Columns of numbers to treat as categories, such as postcodes.
        kernel_width : float, optional
            How fast a sample's weight falls with its distance from the row. By default 0.75 √columns.
        binned : bool, default True
            Whether a number is described by a condition, or else by a slope.
        bins : {"model", "quartiles"}, default "model"
            Cut each column, also into sets of categories, where the model's answers change most. Or else take
            quartiles and single categories, as the lime package does.
        locality : {"global", "local"}, default "global"
            Whether values are drawn from the whole data, or from the row's nearest neighbours.
        n_neighbors : int, optional
            How many neighbours "local" draws from. By default a quarter of the rows, and 1,500 at most.
        surrogate : {"linear", "tree"}, default "linear"
            The kind of small model.
        selection : {"highest_weights", "forward", "lasso_path", "tree"}, default "highest_weights"
            How the columns are chosen.
        output : class label or output name, optional
            By default the explainer's.

        Returns
        -------
        TableLime
            Its `weights`, their `conditions`, and its `fidelity` to the model.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"rooms": [1, 2, 3, 4], "floor": [0, 4, 2, 1]})
        >>> ex = xw.explain(lambda rows: 100 * rows.rooms + 5 * rows.floor, X)
        >>> ex.lime(0, binned=False).slopes.round().to_dict()
        {'rooms': 100.0, 'floor': 5.0}
        """
        context = self.current()
        return lime(
            context,
            context.table.row_position(row),
            context.output_position(output),
            Sampling(n_samples, locality, n_neighbors),
            Fitting(n_features, selection, surrogate),
            categorical=context.table.feature_positions(categorical),
            binned=binned,
            bins=bins,
            kernel_width=kernel_width,
        )

    def representative_rows(self, k: int = 5, *, output: Hashable = None) -> pd.Index:
        """Pick the rows whose LIME explanations together cover the most of the model's behaviour.

        Parameters
        ----------
        k : int, default 5
            How many rows.
        output : class label or output name, optional
            By default the explainer's.

        Returns
        -------
        pandas.Index
            Their labels.

        Examples
        --------
        >>> import pandas as pd
        >>> import xai_widgets as xw
        >>> X = pd.DataFrame({"garden": [True, True, True, False]})
        >>> ex = xw.explain(lambda rows: 30.0 * rows.garden, X)
        >>> X.garden[ex.representative_rows(2)].tolist()
        [True, False]
        """
        context = self.current()
        return context.table.labels(representative_rows(context, context.output_position(output), k))

    @property
    def summary(self) -> str:
        """The model, the table's size and the explained output, in a line."""
        context = self.context
        quantity = context.outputs.describe(context.output_position(), "response")
        return f"{repr(self).strip('<>')}. It explains the {quantity}."

    def __repr__(self) -> str:
        table = self._context.table
        name = getattr(self._model, "__name__", type(self._model).__name__)
        if self._model is None:
            name = "SHAP values"
        columns = len(table.features) if table.other_columns is None else self._context.sparse.width
        return f"<Explainer of {name}: {counted(len(table), 'row')}, {counted(columns, 'column')}>"


def _holding(context: Context, feature: Any) -> tuple[Context, Any]:
    """A context in which the column, or each of a pair, is a feature, and its name there.

    The column may belong to a group, or be one that a sparse matrix's table lacks.
    """
    listed = feature if isinstance(feature, list | tuple) else [feature]
    for name in (feature, *listed):
        context = context.with_own_feature(name)
    if context.table.other_columns is None:
        return context, feature
    lacking = {name: context.sparse.position(name) for name in listed if name not in context.table.names}
    if not lacking:
        return context, feature
    names = [
        context.sparse.names(np.array([lacking[name]]))[0] if name in lacking else name for name in listed
    ]
    wider = context.with_columns(np.array(list(lacking.values())), np.arange(len(context.table)))
    return wider, names if listed is feature else names[0]


def _grid(context: Context, name: Hashable, values: Any, points: int, spacing: Spacing = "blend") -> Grid:
    feature = context.table.features[context.table.feature_position(name)]
    if values is None:
        return default_grid(feature, points, spacing, weights=context.rows.weights)
    return given_grid(feature, values)


def _grids(context: Context, feature: Any, grid: Any) -> list[Grid]:
    """For one column, or a pair."""
    if not isinstance(feature, list | tuple) or feature in context.table.names.tolist():
        return [_grid(context, feature, grid, ICE_POINTS)]
    if len(feature) == 1:
        return [_grid(context, feature[0], grid, ICE_POINTS)]
    grid = (None, None) if grid is None else grid
    if len(feature) != 2 or len(grid) != 2:
        raise ValueError("pdp takes one column and one list as its grid, or a pair of each.")
    grids = [_grid(context, name, values, PAIR_POINTS) for name, values in zip(feature, grid, strict=True)]
    if grids[0].feature is grids[1].feature:
        raise ValueError(f"The pair names {feature[0]!r} twice. Name two different columns.")
    return grids
