"""How well rows sit in their clusters."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import ipywidgets
import numpy as np
import pandas as pd
import traitlets

from xai_widgets.context.context import Context
from xai_widgets.data.table import Table
from xai_widgets.explainers.selection import Selection
from xai_widgets.explainers.table import Explainer
from xai_widgets.methods.evaluation.clusters import Silhouettes, silhouettes
from xai_widgets.models.outputs import Link, Outputs
from xai_widgets.widgets.core.figures import CATEGORIES, GREY, FigureView, new_figure, round_ticks
from xai_widgets.widgets.messages.codec import text

_OUTLINE_POINTS = 200


class SilhouettePlot(FigureView):
    """Takes an explainer, or just a table. Click a cluster to select its rows.

    ``labels`` is a cluster per row or a fitted clusterer; without it, k-means is run.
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
    ) -> None:
        import bqplot

        if isinstance(explainer, Explainer):
            self._context = explainer.context
            self.selection = explainer.selection
        else:
            self._context = Context(
                Table(explainer), Outputs(("prediction",), False, "prediction", Link("identity"))
            )
            self.selection = Selection(lambda: self._context)
            if on == "shap":
                raise ValueError("on='shap' needs a model. Pass xw.explain(model, X) in place of the table.")
        if labels is not None and not hasattr(labels, "fit") and len(labels) != len(self._context.table):
            raise ValueError(
                f"There are {len(labels):,} labels, but X has {len(self._context.table):,} rows. Give one per row."
            )
        self._labels = labels
        self._found: Any = None
        self._shapes: dict[Any, Any] = {}
        self._scales = {"x": bqplot.LinearScale(max=1), "y": bqplot.LinearScale(reverse=True)}
        self._across = across = bqplot.Axis(
            scale=self._scales["x"], label="silhouette", tick_format=".1f", label_offset="36px"
        )
        up = bqplot.Axis(scale=self._scales["y"], side="left", visible=False)
        slider = ipywidgets.IntSlider(k, 2, max(12, k), description="Clusters", continuous_update=False)
        space = ipywidgets.Dropdown(
            options={"the data": "data", "SHAP values": "shap"}, value=on, description="On"
        )
        controls = [slider] * (labels is None) + [space] * isinstance(explainer, Explainer)
        super().__init__(
            "silhouette", new_figure([], across, up, 16), controls, k=k, on=on, standardize=standardize
        )
        self.observe(lambda change: setattr(slider, "max", max(slider.max, change.new)), "k")
        traitlets.link((self, "k"), (slider, "value"))
        traitlets.link((self, "on"), (space, "value"))
        self.observe(self._refresh, ["k", "on", "standardize"])
        self.selection.observe(self._show_selection, "index")
        self._refresh()

    @property
    def values(self) -> pd.DataFrame:
        """Per measured row: its ``cluster`` and its ``silhouette``."""
        return self.wait()._found.values.copy()

    @property
    def mean(self) -> float:
        return float(self.values.silhouette.mean())

    def _refresh(self, _: Any = None) -> None:
        context = self._context
        settings = (self._labels, self.k, self.on, self.standardize)

        def stages() -> Iterator[dict[str, Any]]:
            yield {"_data": silhouettes(context, context.output_position(), *settings)}

        self._worker.start(stages)

    def _draw(self, data: Silhouettes) -> None:
        import bqplot

        values = data.values
        old = list(self.figure.marks)
        top = 0.0
        shapes = {}
        names = []
        gap = 0.09 * len(values) * max(1, values.cluster.nunique() / 6)  # room for a name above each cluster
        for i, (cluster, own) in enumerate(
            values.groupby("cluster", sort=values.cluster.dtype != object).silhouette
        ):
            ordered = np.sort(own.to_numpy())[::-1]
            places = np.linspace(0, len(ordered), min(len(ordered), _OUTLINE_POINTS) + 1)
            outline = np.repeat(ordered[places[:-1].astype(int)], 2)
            shapes[cluster] = bqplot.Lines(
                x=np.concatenate([[0], outline, [0]]),
                y=top + np.repeat(places, 2),
                scales=self._scales,
                fill="inside",
                colors=[CATEGORIES[i % len(CATEGORIES)]],
                stroke_width=0.5,
            )
            shapes[cluster].on_element_click(partial(self._select, cluster))
            names.append(
                (
                    top - gap / 2,
                    f"{text(cluster)[:24]}: {len(ordered):,} rows, mean {own.mean():.2f}",
                )
            )
            top += len(ordered) + gap
        mean = values.silhouette.mean()
        self._scales["x"].min = float(min(-0.1, np.floor(10 * values.silhouette.min()) / 10))
        self._across.tick_values = round_ticks(self._scales["x"].min, 1)
        shared = {"scales": self._scales, "colors": [GREY]}
        rule = bqplot.Lines(
            x=[mean, mean], y=[-gap, top - gap], line_style="dashed", stroke_width=1.5, **shared
        )
        heights, words = zip(*names, strict=True)
        labels = bqplot.Label(
            x=[0.0] * len(names),
            y=heights,
            text=words,
            align="start",
            default_size=12,
            font_weight="normal",
            **shared,
        )
        self.figure.layout.height = f"{max(340, 60 + 44 * min(len(shapes), 30))}px"
        self._found = data
        self._shapes = shapes
        self._show_selection()
        self.figure.marks = [*shapes.values(), rule, labels]
        for mark in old:
            mark.close()
        strength = "well apart" if mean > 0.5 else "loosely grouped" if mean > 0.25 else "hardly distinct"
        misplaced = (values.silhouette < 0).mean()
        self._write(
            f"Mean silhouette {mean:.2f}: the {len(shapes)} clusters are {strength}",
            f"{misplaced:.0%} of the rows lie nearer to another cluster than to their own.",
            data.caption,
            "Each row is a thin bar: near 1 it sits well inside its cluster, near 0 between two, and "
            "below 0 it is nearer "
            f"another. The dashed line is the mean, {mean:.2f}. Click a cluster to select its rows.",
        )

    def _select(self, cluster: Any, *_: Any) -> None:
        mask = np.zeros(len(self._context.table), bool)
        clusters = self._found.clusters
        mask[clusters.index[clusters == cluster]] = True
        self.selection.replace(mask, "silhouette")

    def _show_selection(self, _: Any = None) -> None:
        """Clusters fade as fewer of their rows are selected."""
        if self._found is None:
            return
        clusters = self._found.clusters
        mask = self.selection.mask
        shares = pd.Series(mask[clusters.index], clusters.index).groupby(clusters, sort=False).mean()
        for cluster, shape in self._shapes.items():
            shape.fill_colors = shape.colors
            shape.fill_opacities = [0.15 + 0.75 * float(shares[cluster]) if mask.any() else 0.9]
