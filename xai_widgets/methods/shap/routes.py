"""The ways to SHAP values, each run over blocks of rows and checked against the model's predictions."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.context.composite import Composite
from xai_widgets.context.context import Context
from xai_widgets.data.table import stack
from xai_widgets.errors import UnsupportedError
from xai_widgets.methods.shap.coalitions import LEAST_BUDGET_PER_FEATURE, Game, differences, play
from xai_widgets.methods.shap.worths import Pool
from xai_widgets.models.outputs import Scale
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.locks import calling_model
from xai_widgets.runtime.work import in_threads, spans, through_joblib, tracked
from xai_widgets.trees import parts as engine_parts
from xai_widgets.trees.kernels.shap.output import ShapOutput
from xai_widgets.trees.kernels.shap.patterns import Background
from xai_widgets.trees.walks import PathGame

_LABEL = "SHAP values"
_BLOCK_CELLS = 2_000_000
_BLOCK_WORK = 600_000_000
_SINGLE_THREAD_WORK = 2_000_000
_BLOCK_CALLS = 250_000
_READ_ROWS = 128
_ROUNDING = 2e-15
_READ_CALLS = 8_000_000

Pairs = Ints | None
"""For interaction values: each feature's place in their matrix. Features that share a place are summed."""
KnownPredictions = Callable[[], Floats] | None
"""Gives the model's predictions for the explained rows, as rows × outputs, where several outputs share one call."""


class Solution(NamedTuple):
    method: str
    values: Floats
    base_value: float
    predictions: Floats
    stderr: Floats | None = None
    note: str = ""


def _gathered(blocks: list[slice], outcomes: Iterable[tuple[Floats, ...]]) -> list[Floats]:
    """Joins the blocks' arrays along their first axis, without holding them all."""
    wholes: list[Floats] = []
    for outcome, block in zip(outcomes, blocks, strict=True):
        wholes = wholes or [np.empty((blocks[-1].stop, *part.shape[1:])) for part in outcome]
        for whole, part in zip(wholes, outcome, strict=True):
            whole[block] = part
    return wholes


def reference_predictions(context: Context, output: int, scale: Scale) -> Floats:
    return context.model.predict(context.reference, scale)[:, output]


def base_value(context: Context, output: int, scale: Scale) -> float:
    """The mean prediction for the background."""
    return _background_mean(context, reference_predictions(context, output, scale))


def _background_mean(context: Context, predictions: Floats) -> float:
    return float(np.average(predictions, weights=context.reference_weights))


def _reference_shares(context: Context) -> Floats:
    return np.asarray(context.reference_weights / context.reference_weights.sum())


def _background_game(context: Context, output: int) -> engine_parts.Game:
    engine = context.structure.engine()
    encoded = context.remember("encoded background", lambda: engine.encode(context.reference))
    background = Background(encoded, _reference_shares(context))
    game = context.remember(("background game", output), lambda: engine.background_game(output, background))
    game.prepare(context.options.threads)
    return game


def _are_the_background(context: Context, rows: Ints) -> bool:
    if len(rows) != len(context.reference):
        return False
    return bool(context.table.take(rows).set_axis(context.reference.index).equals(context.reference))


def by_engine(
    context: Context,
    rows: Ints,
    output: int,
    scale: Scale,
    method: str,
    pairs: Pairs,
    known: KnownPredictions,
) -> Solution:
    engine = context.structure.engine()
    at_hand = None if known is None else known()[:, output]
    game: PathGame | engine_parts.Game
    if method == "tree_path":
        game = PathGame(engine.forests[output])
        base = engine.forests[output].expected_value
    else:
        game = _background_game(context, output)
        usual = reference_predictions(context, output, scale)
        base = _background_mean(context, usual)
        if at_hand is None and _are_the_background(context, rows):
            at_hand = usual
    places = np.arange(engine.players) if pairs is None else pairs

    def compute(block: slice) -> tuple[Floats, Floats]:
        frame = context.table.take(rows[block])
        sums = ShapOutput.zeros(places, len(frame), pairs is not None)
        game.add_values(engine.encode(frame), sums)
        values = sums.finish()
        predictions = context.model.predict(frame, scale)[:, output] if at_hand is None else at_hand[block]
        engine.check(base + values.reshape(-1, len(frame)).sum(axis=0), predictions, output)
        return np.moveaxis(values, -1, 0), predictions

    steps = engine.steps_per_row(output)
    least_rows = 256 if context.structure.has_quick_shap else 32
    cells = len(places) if pairs is None else (pairs.max() + 1) ** 2
    most = min(engine.block_rows, _BLOCK_CELLS // cells, max(least_rows, _BLOCK_WORK // steps))
    is_worth_threads = len(rows) * steps > _SINGLE_THREAD_WORK
    blocks = spans(len(rows), most, context.options.threads if is_worth_threads else 1)
    values, predictions = _gathered(blocks, in_threads(compute, blocks, context.options.threads, _LABEL))
    return Solution(method, values, base, predictions)


def by_linear_terms(context: Context, rows: Ints, output: int, scale: Scale, pairs: Pairs) -> Solution:
    linear = context.structure.linear()
    model = context.model
    reference = context.reference

    def checked_terms(frame: pd.DataFrame) -> tuple[Floats, Floats]:
        terms, predictions = linear.checked_terms(frame, output)
        return terms.T, predictions

    parts = spans(len(reference), model.batch_rows)
    shares = _reference_shares(context)
    usual = sum(shares[part] @ checked_terms(reference.iloc[part])[0] for part in parts)
    blocks = spans(len(rows), model.batch_rows)
    outcomes = (
        checked_terms(context.table.take(rows[block])) for block in tracked(blocks, len(blocks), _LABEL)
    )
    values, predictions = _gathered(blocks, outcomes)
    values -= usual
    if pairs is not None:
        values = (values @ _membership(pairs))[:, :, None] * np.eye(pairs.max() + 1)
    return Solution("linear", values, base_value(context, output, scale), predictions)


def _membership(places: Ints) -> Floats:
    """Features × places."""
    return np.eye(places.max() + 1)[places]


def by_network(context: Context, rows: Ints, output: int, scale: Scale) -> Solution:
    model = context.model
    table = context.table
    if model.head.deep is None:
        raise UnsupportedError("the model is not a PyTorch network")
    if scale != "raw" and context.outputs.link.name != "identity":
        raise UnsupportedError("Deep SHAP explains the network's own outputs, which are scale='raw'")
    frame = table.take(rows)
    shares = _reference_shares(context)
    by_column = np.zeros(frame.shape)
    for share in np.unique(shares):  # Deep SHAP weighs the rows of its background alike
        alike = context.reference[shares == share]
        with calling_model():
            by_column += (
                share * len(alike) * model.head.deep(model.inputs(frame), model.inputs(alike), output)
            )
    values = np.zeros((len(table.features), len(rows)))
    np.add.at(values, table.feature_of_column, by_column.T)
    return Solution(
        "deep", values.T, base_value(context, output, scale), model.predict(frame, scale)[:, output]
    )


def enumeration_cost(context: Context) -> float:
    """The mean number of coalitions for one row, judged from the background. Values that rows share add none."""

    def estimate() -> float:
        rows = context.reference.iloc[:_READ_ROWS]
        sizes = differences(Pool(stack(rows, rows), len(rows), context.table.feature_of_column)).sum(axis=2)
        return float(np.mean(2.0**sizes) * len(context.reference))

    return context.remember("enumeration cost", estimate)


def least_budget(context: Context) -> int:
    return min(LEAST_BUDGET_PER_FEATURE, 4 * len(context.reference)) * len(context.table.features)


def by_coalitions(
    context: Context,
    rows: Ints,
    output: int,
    scale: Scale,
    budget: int | None,
    pairs: Pairs,
    composite: Composite | None = None,
) -> Solution:
    """Without a budget all coalitions are tried. Without a composite the model is called."""
    table = context.table
    background = context.reference
    features = len(table.features)
    if budget is not None and budget < least_budget(context):
        raise ValueError(
            f"A budget of {budget:,} is too small for {features} columns. Pass at least {least_budget(context):,}."
        )
    usual = reference_predictions(context, output, scale)
    weights = context.reference_weights
    game = Game(
        model=context.model,
        background=background,
        background_weights=weights / weights.mean(),
        background_predictions=usual,
        feature_of_column=table.feature_of_column,
        output=output,
        scale=scale,
        budget=budget,
        seed=context.options.seed,
        pairs=pairs is not None,
        composite=composite,
    )

    cost = budget or int(enumeration_cost(context))
    most_rows = _BLOCK_CELLS // (len(background) * features ** (1 if pairs is None else 2))
    if composite is None:
        blocks = spans(len(rows), min(most_rows, _BLOCK_CALLS // cost))
        frames = (table.take(rows[block]) for block in blocks)
        outcomes = through_joblib(play, game, frames, len(blocks), _LABEL)
    else:
        threads = context.options.threads
        blocks = spans(
            len(rows), min(most_rows, _READ_ROWS, _READ_CALLS // cost), threads if len(rows) > 16 else 1
        )
        outcomes = in_threads(lambda block: play(game, table.take(rows[block])), blocks, threads, _LABEL)
    values, stderr, predictions = _gathered(blocks, outcomes)
    # What rounding leaves for a column without any effect is no push.
    rounding = _ROUNDING * np.maximum(np.abs(predictions), np.abs(usual).max())
    values[(np.abs(values.T) < rounding).T] = 0
    if pairs is not None:
        values = _membership(pairs).T @ values.reshape(len(rows), features, features) @ _membership(pairs)
    base = _background_mean(context, usual)
    if budget is None:
        return Solution("exact", values, base, predictions)
    return Solution("sampling", values, base, predictions, stderr)
