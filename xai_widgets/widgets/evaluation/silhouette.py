"""How well rows sit in their clusters."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import ipywidgets
import numpy as np
import pandas as pd
import traitlets

from xai_widgets.context.context import Context, Options
from xai_widgets.data.table import Table
from xai_widgets.explainers.selection import Selection
from xai_widgets.explainers.table import Explainer
from xai_widgets.methods.evaluation.clusters import Silhouettes, silhouettes
from xai_widgets.methods.result import counted
from xai_widgets.models.outputs import Link, Outputs
from xai_widgets.widgets.core.figures import CATEGORIES, GREY, FigureView, new_figure, round_ticks
from xai_widgets.widgets.core.lifetime import observe_weakly
from xai_widgets.widgets.core.names import column_names
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.worker import Update
from xai_widgets.widgets.messages.codec import text
from xai_widgets.widgets.messages.encoding import visible_columns

_OUTLINE_POINTS = 200


class SilhouettePlot(FigureView):
    """How well each row sits in its cluster. Click a cluster to select its rows.

    Parameters
    ----------
    explainer : Explainer or table
        An explainer, or just a DataFrame or array. With an explainer, k-means leaves out the columns that the
        model does not use, unless ``keep`` lists them.
    labels : array of shape (n_rows,) or fitted clusterer, optional
        A cluster per row, or what assigns one. By default k-means is run.
    k : int, default=3
        The number of clusters for k-means, from 2 to 100.
    on : {"data", "shap"}, default="data"
        Measure distances on the data, or on the SHAP values.
    standardize : bool, optional
        Divide each column of numbers, dummies too, by its standard deviation. By default only for k-means. Either
        way, two different categories lie 1 apart.
    title : str, optional
        A heading of your own.

    Attributes
    ----------
    values : pandas.DataFrame
        Per measured row: its ``cluster`` and its ``silhouette``.
    mean : float
        The mean silhouette.
    selection : Selection
        The explainer's selection, or the table's own.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"age": [20, 21, 22, 60, 61, 62]})
    >>> round(xw.SilhouettePlot(X, labels=[0, 0, 0, 1, 1, 1]).mean, 2)
    0.97
    """

    k = traitlets.Int(3, min=2, max=100, help="The number of clusters, for k-means.")
    on = traitlets.Enum(
        ("data", "shap"), "data", help="Measure distances on the data, or on the SHAP values."
    )
    standardize = traitlets.Bool(
        None, allow_none=True, help="Scale columns alike; by default only for k-means."
    )

    def __init__(
        self,
        explainer: Any,
        labels: Any = None,
        *,
        k: int = 3,
        on: str = "data",
        standardize: bool | None = None,
        title: str = "",
    ) -> None:
        import bqplot

        self.explainer = explainer if isinstance(explainer, Explainer) else None
        if isinstance(explainer, Explainer):
            self._context = explainer.context
            self.selection = explainer.selection
        else:
            self._context = Context(
                Table(explainer), Outputs(("prediction",), False, "prediction", Link("identity")), Options()
            )
            self.selection = Selection(self._context.table, lambda: self._context)
            if on == "shap":
                raise ValueError("on='shap' needs a model. Pass xw.explain(model, X) in place of the table.")
        if labels is not None and not hasattr(labels, "fit") and len(labels) != len(self._context.table):
            raise ValueError(
                f"There are {len(labels):,} labels, but X has {len(self._context.table):,} rows. Give one per row."
            )
        self._labels = labels
        self._result: Any = None
        self._shapes: dict[Any, Any] = {}
        self._scales = {"x": bqplot.LinearScale(max=1), "y": bqplot.LinearScale(reverse=True)}
        self._across = bqplot.Axis(
            scale=self._scales["x"], label="silhouette", tick_format=".1f", label_offset="36px"
        )
        up = bqplot.Axis(scale=self._scales["y"], side="left", visible=False)
        slider = ipywidgets.IntSlider(
            k, min=2, max=max(12, k), description="Clusters", continuous_update=False
        )
        space = ipywidgets.Dropdown(
            options={"the data": "data", "SHAP values": "shap"}, value=on, description="On"
        )
        controls = []
        if labels is None:
            controls.append(slider)
        if self.explainer is not None:
            controls.append(space)
        self._clear = ipywidgets.Button(description="Clear selection", layout={"width": "auto"})
        self._clear.on_click(lambda _: self.selection.clear())
        controls.append(self._clear)
        figure = new_figure([], self._across, up, left=16)
        guarded = () if self.explainer is None else self._context.table.features
        super().__init__(
            "silhouette", figure, controls, guarded, k=k, on=on, standardize=standardize, title=title
        )
        self.observe(lambda change: setattr(slider, "max", max(slider.max, change.new)), "k")
        traitlets.link((self, "k"), (slider, "value"))
        traitlets.link((self, "on"), (space, "value"))
        self.observe(self._refresh, ["k", "on", "standardize"])
        self._ends = [observe_weakly(self.selection, self._show_selection, "index")]
        self._refresh()

    @property
    def values(self) -> pd.DataFrame:
        """Per measured row: its ``cluster`` and its ``silhouette``."""
        return self.wait()._result.values.copy()

    @property
    def mean(self) -> float:
        """The mean silhouette."""
        return float(self.values.silhouette.mean())

    def _refresh(self, _: Any = None) -> None:
        labels = self._labels
        k = self.k
        on = self.on
        standardize = self.standardize

        def job(progress: Progress) -> Iterator[Update]:
            context = self._context
            if self.explainer is not None:
                context = self.explainer.current()
                self._withhold_unused(context)
            if self.explainer is not None and on == "data" and labels is None:
                result = _k_means_on_visible_columns(context, k, standardize)
            else:
                result = silhouettes(context, context.output_position(), labels, k, on, standardize)
            yield partial(self._show, result)

        self._worker.start(job)

    def _draw(self, data: Silhouettes) -> None:
        import bqplot

        values = data.values
        old_marks = list(self.figure.marks)
        gap = 0.09 * len(values) * max(1, values.cluster.nunique() / 6)  # room for a name above each cluster
        top = 0.0
        shapes: dict[Any, Any] = {}
        names = []
        name_heights = []
        for cluster, members in values.groupby("cluster", sort=values.cluster.dtype != object).silhouette:
            shapes[cluster] = self._shape(members, top, CATEGORIES[len(shapes) % len(CATEGORIES)])
            shapes[cluster].on_element_click(partial(self._select, cluster))
            names.append(f"{text(cluster)[:24]}: {len(members):,} rows, mean {members.mean():.2f}")
            name_heights.append(top - gap / 2)
            top += len(members) + gap
        mean = values.silhouette.mean()
        self._scales["x"].min = float(min(-0.1, np.floor(10 * values.silhouette.min()) / 10))
        with self._scales["y"].hold_sync():  # a scale would keep the extent of marks that are gone
            self._scales["y"].min = -gap
            self._scales["y"].max = top - gap / 2
        self._across.tick_values = round_ticks(self._scales["x"].min, 1)
        grey = {"scales": self._scales, "colors": [GREY]}
        rule = bqplot.Lines(
            x=[mean, mean], y=[-gap, top - gap], line_style="dashed", stroke_width=1.5, **grey
        )
        labels = bqplot.Label(
            x=[0.0] * len(names),
            y=name_heights,
            text=names,
            align="start",
            default_size=12,
            font_weight="normal",
            **grey,
        )
        self.figure.layout.height = f"{max(340, 60 + 44 * min(len(shapes), 30))}px"
        self._result = data
        self._shapes = shapes
        self._show_selection()
        self.figure.marks = [*shapes.values(), rule, labels]
        for mark in old_marks:
            mark.close()
        misplaced = (values.silhouette < 0).mean()
        self._write(
            title=f"Mean silhouette {mean:.2f}: the {len(shapes)} clusters are {_separation(mean)}",
            sentence=f"{misplaced:.0%} of the rows lie nearer to another cluster than to their own.",
            caption=data.caption,
            help="Each row is a thin bar: near 1 it sits well inside its cluster, near 0 between two, and below 0 "
            f"it is nearer another. The dashed line is the mean, {mean:.2f}. Click a cluster to select its rows.",
        )

    def _shape(self, members: pd.Series, top: float, colour: str) -> Any:
        """The outline of a cluster's bars, the longest first."""
        import bqplot

        descending = np.sort(members.to_numpy())[::-1]
        edges = np.linspace(0, len(members), min(len(members), _OUTLINE_POINTS) + 1)
        lengths = np.repeat(descending[edges[:-1].astype(int)], 2)
        return bqplot.Lines(
            x=np.concatenate([[0], lengths, [0]]),
            y=top + np.repeat(edges, 2),
            scales=self._scales,
            fill="inside",
            colors=[colour],
            stroke_width=0.5,
        )

    def _select(self, cluster: Any, *_: Any) -> None:
        mask = np.zeros(len(self._context.table), bool)
        clusters = self._result.clusters
        mask[clusters.index[clusters == cluster]] = True
        candidates = np.zeros_like(mask)
        candidates[clusters.index] = True
        self.selection.replace(mask, "silhouette", candidates=candidates)

    def _show_selection(self, _: Any = None) -> None:
        """Clusters fade as fewer of their rows are selected."""
        self._clear.disabled = not len(self.selection)
        if self._result is None:
            return
        clusters = self._result.clusters
        mask = self.selection.mask
        candidates = self.selection.candidates
        is_selected = mask if candidates is None else np.where(candidates, mask, np.nan)
        by_cluster = pd.Series(is_selected[clusters.index], clusters.index).groupby(clusters, sort=False)
        shares = by_cluster.mean().fillna(0)
        for cluster, shape in self._shapes.items():
            shape.fill_colors = shape.colors
            shape.fill_opacities = [0.15 + 0.75 * float(shares[cluster]) if mask.any() else 0.9]


def _k_means_on_visible_columns(context: Context, k: int, standardize: bool | None) -> Silhouettes:
    """Clusters on a withheld column would give it away, since a click tells a page who is in each."""
    table = context.table
    visible = visible_columns(context, table.feature_positions(context.used_names()), chosen=())
    if not visible:
        raise ValueError("The model uses none of the columns. Pass the table in place of the explainer.")
    withheld = len(table.features) - len(visible)
    if withheld:
        context = context.excerpt(
            np.arange(len(table)), column_names(context, sorted(visible)), table.frame.index
        )
    result = silhouettes(context, context.output_position(), None, k, "data", standardize)
    if not withheld:
        return result
    note = f"without {counted(withheld, 'column')} that the model ignores"
    return replace(result, caption=f"{result.caption} · {note}")


def _separation(mean: float) -> str:
    if mean > 0.5:
        return "well apart"
    return "loosely grouped" if mean > 0.25 else "hardly distinct"
