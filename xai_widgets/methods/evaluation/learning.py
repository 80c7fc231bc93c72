"""The learning curve: training and cross-validated scores of the model's clones, against training size."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import KFold, StratifiedKFold

from xai_widgets.context.context import Context
from xai_widgets.context.stored import stored
from xai_widgets.errors import ModelError
from xai_widgets.methods.evaluation.scoring import Scoring
from xai_widgets.models.model import Model
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.work import tracked

MOST_ROWS = 20_000
_SIZES = 6
_MOST_REPEATS = 3
_SMALLEST = 0.05
_WIDE_GAP = 0.15
_FAR_SHORT = 0.6


def check_refittable(context: Context) -> None:
    context.outcomes("A learning curve")
    if context.model.offset is not None:
        raise ValueError("A learning curve cannot pass the offset to the model's copies when it fits them.")
    if not all(hasattr(context.model.estimator, name) for name in ("fit", "get_params")):
        raise TypeError(
            "A learning curve fits copies of the model, so it needs an estimator or a Pipeline, not "
            "a function or a Booster."
        )


def learning_fits(context: Context, scoring: Any, folds: int) -> Iterator[dict[str, Any]]:
    """One fit at a time, the smallest first: its ``size``, ``fold``, and ``train``, ``test`` and ``guess`` scores."""
    target = context.outcomes("A learning curve")
    classes = context.outputs.classes and context.outputs.predicts_y
    rows = context.rows.shuffled[target.notna().all(axis=1).to_numpy()[context.rows.shuffled]][:MOST_ROWS]
    rows = rows[context.rows.weights_of(rows) > 0]
    y = target.iloc[rows].infer_objects().squeeze(axis=1)
    scorer = Scoring(context, scoring, target.iloc[rows]).scorer
    splitter = StratifiedKFold(folds) if classes else KFold(folds)
    splits = [(_interleaved(train, y, classes), test) for train, test in splitter.split(rows, y)]
    largest = min(len(train) for train, _ in splits)
    sizes = np.unique(
        np.geomspace(min(largest, max(20, _SMALLEST * largest)), largest, _SIZES).round().astype(int)
    )

    def fit(size: int, fold: int) -> tuple[dict[str, float], str]:
        train = rows[splits[fold][0][:size]]
        if context.rows.weights is not None:  # any model can be fitted on repeated rows
            train = context.rows.draw(_MOST_REPEATS * size, train)
        test = rows[splits[fold][1]]
        guess = _score_of_guessing(context, scorer, train, test)
        try:
            return _scores_of_clone(context, scoring, train, test) | {"guess": guess}, ""
        except Exception as error:  # a small sample may lack a class or a category
            return {"train": np.nan, "test": np.nan, "guess": guess}, str(error)

    failure = ""
    fitted_any = False
    for size, fold in tracked(product(sizes.tolist(), range(folds)), len(sizes) * folds, "Fitting"):
        scores, error = stored(
            context, ["fit", scoring, folds, size, fold], partial(fit, size, fold), rows[:1]
        )
        failure = error or failure
        fitted_any |= bool(np.isfinite(scores["test"]))
        yield {"size": int(size), "fold": fold} | scores
    if not fitted_any:
        raise ModelError(f"No copy of the model could be fitted and scored: {failure}")


def _weights(context: Context, rows: Ints) -> Floats | None:
    return None if context.rows.weights is None else context.rows.weights_of(rows)


def _examples(context: Context, rows: Ints) -> tuple[Any, Array]:
    """X and y, as the model is fitted on them."""
    y = context.outcomes("A learning curve").iloc[rows].infer_objects().squeeze(axis=1)
    return context.model.inputs(context.table.take(rows)), y.to_numpy()


def _scores_of_clone(context: Context, scoring: Any, train: Ints, test: Ints) -> dict[str, float]:
    """The clone is read as the model was, so that its margins and the user's cutoff mean the same."""
    fitted = clone(context.model.estimator).fit(*_examples(context, train))
    target = context.outcomes("A learning curve")
    table = context.table.with_rows(context.table.take(test))
    model = Model(fitted, table, y=target.iloc[test], has_cutoff=context.options.cutoff is not None)
    of_clone = Context(table, model.outputs, replace(context.options, cache=None), model=model)
    return {
        side: Scoring(of_clone, scoring, target.iloc[rows], weights).of_rows(context.table.take(rows))
        for side, rows, weights in (("train", train, None), ("test", test, _weights(context, test)))
    }


def _score_of_guessing(context: Context, scorer: Any, train: Ints, test: Ints) -> float:
    guesser = (
        DummyClassifier() if context.outputs.targets or not context.outputs.predicts_y else DummyRegressor()
    )
    guesser.fit(np.zeros((len(train), 1)), _examples(context, train)[1])
    try:
        weighted = {} if context.rows.weights is None else {"sample_weight": _weights(context, test)}
        return float(scorer(guesser, *_examples(context, test), **weighted))
    except (ValueError, AttributeError, TypeError):
        return np.nan


def _interleaved(train: Ints, y: pd.Series, classes: bool) -> Array:
    """An order in which every start holds the classes in their true shares."""
    if not classes:
        return train
    by_class = pd.Series(train).groupby(y.to_numpy()[train])
    return train[np.argsort((by_class.cumcount() / by_class.transform("size")).to_numpy(), kind="stable")]


def diagnosis(scores: pd.DataFrame) -> tuple[str, str]:
    """A verdict and its sentence. Gaps are judged against the distance from guessing to a perfect score."""
    done = scores.dropna(subset="test")
    last = done[done["size"] == done["size"].max()].mean()
    perfect = 0.0 if done[["train", "test"]].max(axis=None) <= 0 and last.guess < -1e-9 else 1.0
    span = max(perfect - (last.guess if np.isfinite(last.guess) else perfect - 1), 1e-12)
    facts = f"it scores {last.train:.3g} on its training rows and {last.test:.3g} on new ones"
    if last.train - last.test > _WIDE_GAP * span:
        return "high variance", f"Yes, or a simpler model would: {facts} (high variance)."
    # Where guessing is nearly perfect too, as with a rare class, a score can fall short and still look high.
    if perfect - last.train > _FAR_SHORT * span:
        guessing = f", where guessing scores {last.guess:.3g}" if np.isfinite(last.guess) else ""
        return "high bias", f"No, it needs a richer model or better columns: {facts}{guessing} (high bias)."
    return "neither", f"Hardly: {facts}, which are close together and well above guessing."
