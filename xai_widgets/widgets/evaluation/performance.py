"""How good the model is, and where it goes wrong."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import traitlets

from xai_widgets.context.context import Context
from xai_widgets.context.cutoffs import cutoff_of
from xai_widgets.data.times import holds_dates
from xai_widgets.figures import curves
from xai_widgets.figures.frame import Axes, Titles, level
from xai_widgets.methods.evaluation.metrics import Outcomes, judged_outcomes, outcomes, ranking_figures
from xai_widgets.methods.result import counted
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.widgets.core.linked import TableSettings, drawn_rows
from xai_widgets.widgets.core.names import ColumnName
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import setting
from xai_widgets.widgets.core.spec import ViewSpec
from xai_widgets.widgets.core.table_view import TableView
from xai_widgets.widgets.evaluation.timeline import Timeline, timeline
from xai_widgets.widgets.messages.codec import Packed, pack, pack_exactly, unpack
from xai_widgets.widgets.messages.decision import MovedCutoff, moved_cutoff
from xai_widgets.widgets.messages.fields import ColumnData, PerRow, RowOutcomes
from xai_widgets.widgets.messages.quantity import Quantity, output_names, quantity
from xai_widgets.widgets.output.scene import Scene

_FEWEST_ROWS = 100
_LARGEST_CUTOFF = 1e300  # infinity cannot cross to the browser


class _DateColumn(ColumnName):
    def validate(self, view: Any, name: Hashable) -> Any:
        name = super().validate(view, name)
        if not holds_dates(view.context.feature_named(name)):
            raise ValueError(
                f"time must be a column of dates, and {name!r} is not. Convert it with pd.to_datetime."
            )
        return name


@dataclass(frozen=True, kw_only=True, eq=False)
class PerformanceSettings(TableSettings):
    cutoff: float | None = setting(None, traitlets.Float(), positional=True)
    costs: list[float] | None = setting(
        None, traitlets.List(traitlets.Float(min=0), default_value=None, minlen=2, maxlen=2, allow_none=True)
    )
    by: Hashable = setting(None, ColumnName())
    time: Hashable = setting(None, _DateColumn(), recomputes=True)


@dataclass(frozen=True, kw_only=True, eq=False)
class OutcomesMessage:
    """Scores beside what happened. Without `labels` the outcome is a number."""

    scores: PerRow[Packed]
    truth: RowOutcomes[Packed]
    labels: list[str]
    positive: int
    quantity: Quantity
    actual: RowOutcomes[Packed | None] = None
    likeliest: PerRow[Packed | None] = None
    """Like `actual`, positions in `labels`, where no cutoff gives the model's own classes."""
    timeline: ColumnData[Timeline] | None = None


def outcomes_message(
    context: Context, output: int, rows: Ints, judged: Outcomes | None = None
) -> OutcomesMessage:
    judged = judged or outcomes(context, output, rows)
    message = OutcomesMessage(
        scores=pack_exactly(judged.scores),
        truth=pack_exactly(judged.truth),
        labels=output_names(context, judged.labels),
        positive=judged.positive,
        quantity=quantity(context, output, "response"),
    )
    if judged.actual is None or judged.decided is None:
        return message
    if len(judged.labels) == 2:
        is_positive = judged.decided == judged.positive
        scores = _with_ties_broken(
            judged.scores, is_positive, cutoff_of(context, output, is_hasty=True).value
        )
        if scores is not None:
            return replace(message, scores=pack_exactly(scores))
    return replace(message, actual=pack(judged.actual, "int32"), likeliest=pack(judged.decided, "int32"))


def _with_ties_broken(scores: Floats, is_positive: Array, cutoff: float) -> Floats | None:
    """Moves scores that are a rounding error from the cutoff to the model's side of it. None if that won't do."""
    is_misplaced = (scores >= cutoff) != is_positive
    if not np.isclose(scores[is_misplaced], cutoff).all():
        return None
    return np.where(is_misplaced, np.where(is_positive, cutoff, np.nextafter(cutoff, -np.inf)), scores)


def performance_stages(
    context: Context, settings: PerformanceSettings, progress: Progress
) -> Iterator[OutcomesMessage]:
    output = context.output_position(settings.output)
    rows = drawn_rows(context)
    for share in progress.in_rounds(context, len(rows)):
        count = max(_FEWEST_ROWS, int(share * len(rows)))
        judged = outcomes(context, output, rows[:count])
        over_time = timeline(context, settings.time, settings.linked.visible, rows[:count], judged)
        yield replace(outcomes_message(context, output, rows[:count], judged), timeline=over_time)


def _prepare(context: Context, settings: PerformanceSettings) -> PerformanceSettings:
    judged_outcomes(context)  # refuses an explainer that cannot be judged
    return settings


def _defaults(context: Context, settings: PerformanceSettings) -> PerformanceSettings:
    if settings.cutoff is not None:
        return settings
    return replace(settings, cutoff=_shared_cutoff(context, settings.linked.cutoff, settings.output))


def _shared_cutoff(context: Context, moved: MovedCutoff | None, label: Hashable) -> float:
    output = context.output_position(label)
    value = moved_cutoff(context, moved, output)
    return cutoff_of(context, output, is_hasty=True).value if value is None else value


def _picture(ax: Axes, scene: Scene) -> Titles:
    message = scene.message
    truth = unpack(message.truth).astype(float)
    known = ~np.isnan(truth)
    truth = truth[known]
    scores = unpack(message.scores).astype(float)[known]
    weights = scene.source.rows.weights_of(drawn_rows(scene.source)[: len(known)][known])
    caption = f"{message.quantity.name} · {counted(len(truth), 'row')}"
    if not message.labels:
        errors = scores - truth
        curves.histogram(ax, errors, "error: predicted minus actual")
        return Titles(
            f"Predictions are off by {level(np.average(np.abs(errors), weights=weights))} on average", caption
        )
    figures = ranking_figures(scores[weights > 0], truth[weights > 0], weights[weights > 0])
    roc = figures["curves"]
    curves.against_chance(ax, roc.fpr, roc.recall, ("false positive rate", "recall"), (0, 1))
    return Titles(f"ROC curve: AUC {figures['auc']:.3f}", caption)


PERFORMANCE = ViewSpec(
    module="performance",
    settings=PerformanceSettings,
    picture=_picture,
    message=OutcomesMessage,
    stages=performance_stages,
    prepare=_prepare,
    defaults=_defaults,
    follows=("cutoff",),
)


class PerformancePlot(TableView[PerformanceSettings], spec=PERFORMANCE):
    """The confusion matrix and the curves, moved by one cutoff. Click a cell to select its rows.

    For a regression it shows predicted against actual, and the residuals.

    Parameters
    ----------
    explainer : Explainer
        Made by `explain`, with y.
    cutoff : float, optional
        Scores from here up count as positive. It moves the cutoff that the explainer's other views mark. Until it is
        set, it follows them.
    costs : list of two floats, optional
        The cost of a false positive, and of a false negative. With them the cheapest cutoff is marked.
    by : column name, optional
        The column whose groups are compared.
    time : column name, optional
        The dates over which error and bias are drawn. By default a time index, or else a column of dates, if any.
    output : class label or output name, optional
        The class or output that is explained. By default the explainer's.
    title : str, optional
        A heading of your own.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> from sklearn.linear_model import LogisticRegression
    >>> X = pd.DataFrame({"age": [20, 30, 40, 50, 60, 70], "ward": [1, 2, 1, 2, 1, 2]})
    >>> y = [0, 0, 1, 0, 1, 1]
    >>> ex = xw.explain(LogisticRegression().fit(X, y), X, y)
    >>> xw.PerformancePlot(ex, costs=[1, 5], by="ward").wait().cutoff
    0.5
    """

    cutoff: float
    _is_cutoff_chosen = False
    _is_following = False

    def snapshot(self) -> PerformanceSettings:
        """The settings as they are now, frozen. The cutoff is None until it has been chosen."""
        settings = super().snapshot()
        return settings if self._is_cutoff_chosen else replace(settings, cutoff=None)

    def close(self) -> None:
        """Stop the view's work, remove it from the page, and put back a cutoff that it has moved."""
        if self._observed and self._is_cutoff_chosen and self._link.cutoff == self._moved():
            self._link.cutoff = None
        super().close()

    def _start(self) -> None:
        self._share_cutoff()
        self.observe(self._share_cutoff, ["cutoff", "output"])
        super()._start()

    def _moved(self) -> MovedCutoff:
        return {"output": self.context.output_position(self.output), "value": self.cutoff}

    def _share_cutoff(self, _: Any = None) -> None:
        if self._is_cutoff_chosen:
            self._link.cutoff = self._moved()

    def _on_cutoff(self, change: Any) -> None:
        if not self._is_cutoff_chosen:
            self._refresh()

    def _refresh(self) -> None:
        """The default cutoff belongs to the output and the model, and both lead here when they change."""
        with self.lock:
            if not self._is_cutoff_chosen:
                self._is_following = True
                try:
                    self.cutoff = _shared_cutoff(self.context, self._link.cutoff, self.output)
                finally:
                    self._is_following = False
            super()._refresh()

    @traitlets.validate("cutoff")
    def _check_cutoff(self, proposal: Any) -> float:
        if np.isnan(proposal.value):
            raise ValueError("cutoff must be a number, such as 0.5.")
        if not self._is_following:
            self._is_cutoff_chosen = True
        return float(np.clip(proposal.value, -_LARGEST_CUTOFF, _LARGEST_CUTOFF))
