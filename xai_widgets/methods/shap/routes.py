"""The ways to SHAP values, each run over blocks of rows and checked against the model's predictions."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context
from xai_widgets.errors import UnsupportedError
from xai_widgets.methods.shap.coalitions import LEAST_BUDGET_PER_FEATURE, Game, play
from xai_widgets.models.outputs import Scale
from xai_widgets.runtime.arrays import Floats, Ints
from xai_widgets.runtime.locks import calling_model
from xai_widgets.runtime.work import in_threads, spans, through_joblib, tracked
from xai_widgets.trees import parts as engine_parts
from xai_widgets.trees.walks import PathGame

_LABEL = "SHAP values"
_BLOCK_CELLS = 2_000_000
_BLOCK_WORK = 600_000_000
_SINGLE_THREAD_WORK = 2_000_000
_BLOCK_CALLS = 250_000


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
    """For the background. Their mean is the base value."""
    return context.model.predict(context.reference, scale)[:, output]


def _background_game(context: Context, output: int) -> engine_parts.Game:
    engine = context.structure.engine()
    encoded = context.remember("encoded background", lambda: engine.encode(context.reference))
    game = context.remember(("background game", output), lambda: engine.background_game(output, encoded))
    game.prepare(context.options.threads)
    return game


def by_engine(context: Context, rows: Ints, output: int, scale: Scale, method: str, pairs: bool) -> Solution:
    engine = context.structure.engine()
    game: PathGame | engine_parts.Game
    if method == "tree_path":
        game = PathGame(engine.forests[output], engine.players)
        base_value = engine.forests[output].expected_value
    else:
        game = _background_game(context, output)
        base_value = float(reference_predictions(context, output, scale).mean())

    def compute(block: slice) -> tuple[Floats, Floats]:
        frame = context.table.take(rows[block])
        values = np.moveaxis(game.values(engine.encode(frame), pairs), -1, 0)
        predictions = context.model.predict(frame, scale)[:, output]
        engine.check(base_value + values.sum(axis=(1, 2) if pairs else 1), predictions, output)
        return values, predictions

    steps = engine.steps_per_row(output)
    least_rows = 32 if "rbf" in context.structure.kinds else 256
    cells = engine.players ** (2 if pairs else 1)
    most = min(engine.block_rows, _BLOCK_CELLS // cells, max(least_rows, _BLOCK_WORK // steps))
    is_worth_threads = len(rows) * steps > _SINGLE_THREAD_WORK
    blocks = spans(len(rows), most, context.options.threads if is_worth_threads else 1)
    values, predictions = _gathered(blocks, in_threads(compute, blocks, context.options.threads, _LABEL))
    return Solution(method, values, base_value, predictions)


def by_linear_terms(context: Context, rows: Ints, output: int, scale: Scale, pairs: bool) -> Solution:
    linear = context.structure.linear()
    model = context.model
    reference = context.reference

    def checked_terms(frame: pd.DataFrame) -> tuple[Floats, Floats]:
        terms, predictions = linear.checked_terms(frame, output)
        return terms.T, predictions

    parts = spans(len(reference), model.batch_rows)
    usual = sum(checked_terms(reference.iloc[part])[0].sum(axis=0) for part in parts) / len(reference)
    blocks = spans(len(rows), model.batch_rows)
    outcomes = (
        checked_terms(context.table.take(rows[block])) for block in tracked(blocks, len(blocks), _LABEL)
    )
    values, predictions = _gathered(blocks, outcomes)
    values -= usual
    if pairs:
        values = values[:, :, None] * np.eye(values.shape[1])
    return Solution(
        "linear", values, float(reference_predictions(context, output, scale).mean()), predictions
    )


def by_network(context: Context, rows: Ints, output: int, scale: Scale) -> Solution:
    model = context.model
    table = context.table
    if model.head.deep is None:
        raise UnsupportedError("the model is not a PyTorch network")
    if scale != "raw" and context.outputs.link.name != "identity":
        raise UnsupportedError("Deep SHAP explains the network's own outputs, which are scale='raw'")
    frame = table.take(rows)
    with calling_model():
        by_column = model.head.deep(model.inputs(frame), model.inputs(context.reference), output)
    values = np.zeros((len(table.features), len(rows)))
    np.add.at(values, table.feature_of_column, by_column.T)
    base_value = float(reference_predictions(context, output, scale).mean())
    return Solution("deep", values.T, base_value, model.predict(frame, scale)[:, output])


def by_calls(
    context: Context, rows: Ints, output: int, scale: Scale, budget: int | None, pairs: bool
) -> Solution:
    table = context.table
    background = context.reference
    features = len(table.features)
    cost = budget or 2**features * len(background)
    least = min(LEAST_BUDGET_PER_FEATURE, 4 * len(background)) * features
    if budget is not None and budget < least:
        raise ValueError(
            f"A budget of {budget:,} is too small for {features} columns. Pass at least {least:,}."
        )
    usual = reference_predictions(context, output, scale)
    game = Game(
        context.model,
        background,
        usual,
        table.feature_of_column,
        output,
        scale,
        budget,
        context.options.seed,
        pairs,
    )
    cells = len(background) * features ** (2 if pairs else 1)
    blocks = spans(len(rows), min(_BLOCK_CALLS // cost, _BLOCK_CELLS // cells))
    frames = (table.take(rows[block]) for block in blocks)
    values, stderr, predictions = _gathered(blocks, through_joblib(play, game, frames, len(blocks), _LABEL))
    values = values.reshape(len(rows), features, features) if pairs else values
    method = "exact" if budget is None else "sampling"
    return Solution(method, values, float(usual.mean()), predictions, None if budget is None else stderr)
