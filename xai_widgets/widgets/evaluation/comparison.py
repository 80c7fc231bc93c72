"""Several models on the same rows."""

from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.data.grid import given_grid
from xai_widgets.errors import check_count
from xai_widgets.explainers.table import Explainer
from xai_widgets.methods.effects.dependence import pdp
from xai_widgets.methods.shap.values import shap_values
from xai_widgets.widgets.core.view import Column, View, quantity
from xai_widgets.widgets.core.worker import Job
from xai_widgets.widgets.effects.ice import opening_feature
from xai_widgets.widgets.evaluation.performance import pack_outcomes
from xai_widgets.widgets.messages.axis import display_order, pack_axis
from xai_widgets.widgets.messages.codec import Payload, pack, pack_exactly, text

_MOST_MODELS = 7
_POINTS = 30
_CATEGORIES = 16
_FILED_COLUMNS = 16
_PDP_ROWS = 2_000
_SHAP_ROWS = 500
_CALLED_SHAP_ROWS = 40


class Comparison(View):
    """Several models on the same rows. Made by `compare`; all the explainers then share its selection."""

    _module = "comparison"
    _inputs = _computed_ahead = ("feature",)

    feature = Column("The column whose partial dependence is shown.")

    def __init__(self, explainers: Mapping[Hashable, Explainer], **traits: Any) -> None:
        if not isinstance(explainers, Mapping) or not all(
            isinstance(each, Explainer) for each in explainers.values()
        ):
            raise TypeError(
                'compare takes explainers by name: xw.compare({"forest": xw.explain(forest, X, y), ...}).'
            )
        check_count("The number of explainers", len(explainers), 2, _MOST_MODELS)
        self.explainers = dict(explainers)
        (first, *others) = explainers.values()
        for name, other in self.explainers.items():
            _check_alike(first.context, other.context, name)
        super().__init__(first, **traits)
        self.selection = first.selection
        self._mirrors = [
            (a.selection, partial(_mirror, a, b))
            for other in others
            for a, b in ((first, other), (other, first))
        ]
        for selection, mirror in self._mirrors:
            selection.observe(mirror, ["index", "focus_position"])

    def close(self) -> None:
        for selection, mirror in self.__dict__.pop("_mirrors", ()):
            selection.unobserve(mirror, ["index", "focus_position"])
        super().close()

    @property
    def predictions(self) -> pd.DataFrame:
        """Rows × models, on the response scale."""
        columns = {name: context.predictions(output) for name, (context, output) in self._models().items()}
        return pd.DataFrame(columns, self.context.table.frame.index, copy=True)

    @property
    def disagreement(self) -> pd.Series:
        """Per row, the highest prediction less the lowest."""
        predictions = self.predictions
        return predictions.max(axis=1) - predictions.min(axis=1)

    def _ahead(self, alone: bool) -> Payload:
        self._finish()
        context = self.context
        shown = [context.table.feature_position(self.feature)]
        columns = self._offered(context.output_position(self.output), _FILED_COLUMNS, shown)
        return self._variants("feature", context.table.names[columns]) | {"_offered": columns}

    def _models(self) -> dict[Hashable, tuple[Context, int]]:
        contexts = {name: explainer.context for name, explainer in self.explainers.items()}
        return {
            name: (context, context.output_position(self.output if len(context.outputs.labels) > 1 else None))
            for name, context in contexts.items()
        }

    def _job(self, output: int) -> Job:
        first = self.context
        models = self._models()
        rows = self._link.rows
        feature = self.feature
        if feature is None:
            return lambda: iter([{"feature": opening_feature(first, output)}])
        judge = next((model for model in models.values() if model[0].target is not None), None)

        def stages() -> Iterator[dict[str, Any]]:
            column = first.table.feature_position(feature)
            grid = first.grid(column, _POINTS, "blend", _CATEGORIES)
            means = [_dependence(*model, feature, grid.labels, rows[:_PDP_ROWS]) for model in models.values()]
            order = display_order(grid, means[0])
            data: Payload = {
                "models": [
                    {
                        "name": text(name),
                        "scores": pack_exactly(context.predictions(own)[rows]),
                        "dependence": pack(mean[order]),
                    }
                    for (name, (context, own)), mean in zip(models.items(), means, strict=True)
                ],
                "axis": pack_axis(grid.take(order), column, rows[:1]),
                "outcomes": judge and pack_outcomes(*judge, rows),
                "quantity": quantity(first, output, "response"),
                "dependenceRows": min(len(rows), _PDP_ROWS),
            }
            if "importance" not in self._data:
                yield {"_data": data}
            sizes = [
                context.remember(("compared shap", own), partial(_importance, context, own))
                for context, own in models.values()
            ]
            shares = pd.concat([share for share, _ in sizes], axis=1).fillna(0)
            shares = shares.iloc[np.argsort(-shares.max(axis=1).to_numpy(), kind="stable")[:10]]
            importance = {
                "names": [text(name) for name in shares.index],
                "shares": shares.to_numpy().tolist(),
            }
            yield {"_data": data | {"importance": importance | {"rows": min(count for _, count in sizes)}}}

        return stages


def _check_alike(first: Context, other: Context, name: Hashable) -> None:
    _ = other.model
    if not other.table.frame.index.equals(first.table.frame.index):
        raise ValueError(
            f"{name!r} explains other rows than the first explainer. Give all the same rows, in the same order."
        )
    ours = first.outputs
    theirs = other.outputs
    if ours.response_units != theirs.response_units or (
        len(ours.labels) + len(theirs.labels) > 2 and set(ours.labels) != set(theirs.labels)
    ):
        raise ValueError(
            f"{name!r} gives {theirs.describe(-1, 'response')}, but the first model gives "
            f"{ours.describe(-1, 'response')}. "
            "Compare models with the same outputs; CalibratedClassifierCV turns scores into probabilities."
        )


def _mirror(source: Explainer, target: Explainer, _: Any) -> None:
    selection = source.selection
    target.selection.replace(selection.mask, selection.source, selection.focus_position)


def _dependence(context: Context, output: int, feature: Hashable, points: pd.Index, rows: Any) -> Any:
    """NaN for a model that does not have this column, or has it in another form."""
    try:
        grid = given_grid(context.table.features[context.table.feature_position(feature)], points)
    except ValueError:
        return np.full(len(points), np.nan)
    return pdp(context, [grid], rows, output, "response").values.to_numpy()


def _importance(context: Context, output: int) -> tuple[pd.Series, int]:
    """Shares of the mean absolute SHAP values, since models differ in their units."""
    rows = context.sample(_SHAP_ROWS if context.is_trees or context.is_linear else _CALLED_SHAP_ROWS)
    sizes = shap_values(context, rows, output).values.abs().mean()
    return sizes / (sizes.sum() or 1), len(rows)
