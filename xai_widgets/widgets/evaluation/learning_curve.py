"""Would more rows help, or a richer model?"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import ipywidgets
import numpy as np
import pandas as pd
import traitlets

from xai_widgets.explainers.table import Explainer
from xai_widgets.methods.evaluation.learning import MOST_ROWS, check_refittable, diagnosis, learning_fits
from xai_widgets.methods.evaluation.scoring import Scoring, usual_scorers
from xai_widgets.widgets.core.figures import AMBER, TEAL, FigureView, move_mark, new_figure, round_ticks
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.worker import Update


class _Fits(NamedTuple):
    """The fits so far, and the settings that they were made for."""

    scores: pd.DataFrame
    scoring: Any
    folds: int
    is_complete: bool


def _scorer_name(scoring: Any) -> str:
    return str(getattr(scoring, "__name__", scoring))


class LearningCurve(FigureView):
    """Scores of the model's clones against training size, drawn as the fits finish. The model is left as it is.

    Parameters
    ----------
    explainer : Explainer
        Made by `explain`, with y and a model that scikit-learn can clone.
    scoring : str or callable, optional
        A scikit-learn scorer, or its name. By default the usual one for the model's task.
    folds : int, default=5
        Cross-validation folds, from 2 to 20.
    title : str, optional
        A heading of your own.

    Attributes
    ----------
    scores : pandas.DataFrame
        A row per fit so far, with its training ``size`` and its ``train`` and ``test`` scores.
    verdict : str
        "high bias", "high variance" or "neither", once all fits are done.

    Examples
    --------
    >>> import numpy as np
    >>> import xai_widgets as xw
    >>> from sklearn.linear_model import LinearRegression
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> y = X @ [1, 2]
    >>> ex = xw.explain(LinearRegression().fit(X, y), X, y)
    >>> xw.LearningCurve(ex, folds=2).wait().verdict
    'neither'
    """

    scoring = traitlets.Any(help="A scikit-learn scorer, or its name.")
    folds = traitlets.Int(5, min=2, max=20, help="Cross-validation folds.")

    def __init__(self, explainer: Explainer, scoring: Any = None, folds: int = 5, *, title: str = "") -> None:
        import bqplot

        if not isinstance(explainer, Explainer):
            raise TypeError("LearningCurve takes an explainer first: ex = xw.explain(model, X, y).")
        self.explainer = explainer
        context = explainer.context
        check_refittable(context)
        self.scores = pd.DataFrame()
        self.verdict = ""
        scales = {"x": bqplot.LinearScale(min=0), "y": bqplot.LinearScale()}
        self._lines = {}
        self._bands = {}
        self._names = {}
        for side, colour in (("train", AMBER), ("test", TEAL)):
            shared = {"scales": scales, "colors": [colour]}
            self._bands[side] = bqplot.Lines(
                fill="inside", fill_colors=[colour], fill_opacities=[0.18], stroke_width=0, **shared
            )
            self._lines[side] = bqplot.Lines(marker="circle", marker_size=30, stroke_width=2.5, **shared)
            self._names[side] = bqplot.Label(align="end", default_size=12, font_weight="bold", **shared)
        self._across = bqplot.Axis(
            scale=scales["x"], label="training rows", grid_lines="none", tick_format=",d", label_offset="36px"
        )
        self._up = bqplot.Axis(scale=scales["y"], side="left", tick_format=".3~g", label_offset="50px")
        marks = [*self._bands.values(), *self._lines.values(), *self._names.values()]
        figure = new_figure(marks, self._across, self._up, left=66)
        scorers = usual_scorers(context.outputs)
        Scoring(context, scoring, context.outcomes("A learning curve"))  # refuses an unknown name at once
        scoring = scorers[0] if scoring is None else scoring
        options = {_scorer_name(each): each for each in [*scorers, scoring]}
        self._menu = ipywidgets.Dropdown(options=options, value=scoring, description="Score")
        self._menu.observe(lambda change: setattr(self, "scoring", change.new), "value")
        super().__init__(
            "learning-curve",
            figure,
            [self._menu],
            context.table.features,
            scoring=scoring,
            folds=folds,
            title=title,
        )
        self.observe(self._refresh, ["scoring", "folds"])
        self._refresh()

    def _refresh(self, _: Any = None) -> None:
        scoring = self.scoring
        folds = self.folds
        if scoring in self._menu.options.values():
            self._menu.value = scoring

        def job(progress: Progress) -> Iterator[Update]:
            context = self.explainer.current()
            self._withhold_unused(context)
            fits = []
            for fit in learning_fits(context, scoring, folds):
                fits.append(fit)
                yield partial(self._show, _Fits(pd.DataFrame(fits), scoring, folds, is_complete=False))
            yield partial(self._show, _Fits(pd.DataFrame(fits), scoring, folds, is_complete=True))

        self._worker.start(job)

    def _draw(self, data: _Fits) -> None:
        self.scores = data.scores
        verdict = ""
        sentence = "Fitting copies of the model on more and more rows."
        if data.is_complete:
            verdict, sentence = diagnosis(self.scores)
        self.verdict = verdict
        usable = self.scores.dropna(subset="test")
        self._up.label = _scorer_name(data.scoring).replace("_", " ")[:40]
        if len(usable):
            means = usable.groupby("size")[["train", "test"]].mean()
            offset = (
                16 if means.train.iloc[-1] >= means.test.iloc[-1] else -16
            )  # the higher line's name goes above it
            self._names["train"].y_offset = -offset
            self._names["test"].y_offset = offset
            self._across.tick_values = round_ticks(0, means.index.max())
            self._up.tick_values = round_ticks(means.min(axis=None), means.max(axis=None))
        self._draw_side(usable, "train", "on training rows")
        self._draw_side(usable, "test", "on new rows")
        self._write(
            title="Would more rows help?",
            sentence=sentence,
            caption=self._caption(data.folds, failed=len(self.scores) - len(usable)),
            help=f"Copies of the model were fitted on up to {self.scores['size'].max():,} rows, and scored on "
            "those rows and on rows held back. A gap that stays wide means that it memorises; two low lines "
            "together mean that it is too simple.",
        )

    def _draw_side(self, scores: pd.DataFrame, side: str, name: str) -> None:
        by_size = scores.groupby("size")[side]
        sizes = by_size.mean().index.to_numpy(float)
        mean = by_size.mean().to_numpy()
        spread = by_size.std(ddof=0).to_numpy()
        move_mark(self._lines[side], sizes, mean)
        there_and_back = np.concatenate([sizes, sizes[::-1]])
        move_mark(self._bands[side], there_and_back, np.concatenate([mean - spread, (mean + spread)[::-1]]))
        move_mark(self._names[side], sizes[-1:], mean[-1:], text=[name] if len(sizes) else [])

    def _caption(self, folds: int, failed: int) -> str:
        total = len(self.explainer.context.table)
        parts = [f"Mean ± standard deviation over {folds} folds"]
        parts.append(
            f"a sample of {MOST_ROWS:,} of {total:,} rows" if total > MOST_ROWS else f"{total:,} rows"
        )
        if failed:
            parts.append(f"{failed} of {len(self.scores)} fits failed, and are left out")
        return " · ".join(parts)
