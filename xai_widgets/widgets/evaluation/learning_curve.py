"""Would more rows help, or a richer model?"""

from collections.abc import Iterator
from typing import Any

import ipywidgets
import numpy as np
import pandas as pd
import traitlets

from xai_widgets.explainers.table import Explainer
from xai_widgets.methods.evaluation.learning import MOST_ROWS, check_refittable, diagnosis, learning_fits
from xai_widgets.methods.evaluation.scoring import Scoring, usual_scorers
from xai_widgets.widgets.core.figures import AMBER, TEAL, FigureView, new_figure, round_ticks


class LearningCurve(FigureView):
    """Scores of the model's clones against training size, drawn as the fits finish. The model is left as it is."""

    scoring = traitlets.Any(help="A scikit-learn scorer, or its name.")
    folds = traitlets.Int(5, min=2, max=20, help="Cross-validation folds.")

    def __init__(self, explainer: Explainer, scoring: Any = None, folds: int = 5) -> None:
        import bqplot

        if not isinstance(explainer, Explainer):
            raise TypeError("LearningCurve takes an explainer first: ex = xw.explain(model, X, y).")
        self.explainer = explainer
        context = explainer.context
        check_refittable(context)
        self.scores = pd.DataFrame()
        self.verdict = ""
        """A row per fit; and "high bias", "high variance" or "neither", once all are done."""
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
            offset = -16 if side == "train" else 16
            self._names[side] = bqplot.Label(
                align="end", y_offset=offset, default_size=12, font_weight="bold", **shared
            )
        self._across = across = bqplot.Axis(
            scale=scales["x"], label="training rows", grid_lines="none", tick_format=",d", label_offset="36px"
        )
        self._up = bqplot.Axis(scale=scales["y"], side="left", tick_format=".3~g", label_offset="50px")
        figure = new_figure(
            [*self._bands.values(), *self._lines.values(), *self._names.values()], across, self._up, 66
        )
        scorers = usual_scorers(context.outputs)
        scoring = scorers[0] if scoring is None else scoring
        Scoring(context, scoring, context.outcomes("A learning curve"))  # refuses an unknown name at once
        options = {str(getattr(each, "__name__", each)): each for each in [*scorers, scoring]}
        self._menu = ipywidgets.Dropdown(options=options, value=scoring, description="Score")
        self._menu.observe(lambda change: setattr(self, "scoring", change.new), "value")
        super().__init__("learning-curve", figure, [self._menu], scoring=scoring, folds=folds)
        self.observe(self._refresh, ["scoring", "folds"])
        self._refresh()

    def _refresh(self, _: Any = None) -> None:
        scoring = self.scoring
        folds = self.folds
        if scoring in self._menu.options.values():
            self._menu.value = scoring

        def stages() -> Iterator[dict[str, Any]]:
            fits = []
            for fit in learning_fits(self.explainer.context, scoring, folds):
                fits.append(fit)
                yield {"_data": (pd.DataFrame(fits), False)}
            yield {"_data": (pd.DataFrame(fits), True)}

        self._worker.start(stages)

    def _draw(self, data: tuple[pd.DataFrame, bool]) -> None:
        self.scores, is_done = data
        self.verdict, sentence = (
            diagnosis(self.scores) if is_done else ("", "Fitting copies of the model on more and more rows.")
        )
        usable = self.scores.dropna(subset="test")
        self._up.label = str(getattr(self.scoring, "__name__", self.scoring)).replace("_", " ")[:40]
        if len(usable):
            means = usable.groupby("size")[["train", "test"]].mean()
            self._across.tick_values = round_ticks(0, means.index.max())
            self._up.tick_values = round_ticks(means.min(axis=None), means.max(axis=None))
        for side, name in (("train", "on training rows"), ("test", "on new rows")):
            by_size = usable.groupby("size")[side]
            mean = by_size.mean()
            spread = by_size.std(ddof=0)
            x = mean.index.to_numpy(float)
            y = mean.to_numpy()
            outline = np.concatenate([x, x[::-1]]), np.concatenate([mean - spread, (mean + spread)[::-1]])
            for mark, points in ((self._lines[side], (x, y)), (self._bands[side], outline)):
                with mark.hold_sync():
                    mark.x, mark.y = points
            with self._names[side].hold_sync():
                self._names[side].x = x[-1:]
                self._names[side].y = y[-1:]
                self._names[side].text = [name] * len(x[-1:])
        total = len(self.explainer.context.table)
        failed = len(self.scores) - len(usable)
        caption = [f"Mean ± standard deviation over {self.folds} folds"]
        caption += [
            f"a sample of {MOST_ROWS:,} of {total:,} rows" if total > MOST_ROWS else f"{total:,} rows"
        ]
        caption += [f"{failed} of {len(self.scores)} fits failed, and are left out"] * bool(failed)
        help = (
            f"Copies of the model were fitted on up to {self.scores['size'].max():,} rows, and scored "
            "on those rows and on "
            "rows held back. A gap that stays wide means that it memorises; two low lines together "
            "mean that it is too simple."
        )
        self._write("Would more rows help?", sentence, " · ".join(caption), help)
