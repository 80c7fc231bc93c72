"""A matrix of SHAP interaction values."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.figures.frame import Axes, Titles
from xai_widgets.figures.shap import pairs
from xai_widgets.methods.importance.screening import ranked_features
from xai_widgets.methods.result import counted
from xai_widgets.methods.shap.summaries import require_pairs, summarised_pairs
from xai_widgets.methods.shap.values import ShapInteractions
from xai_widgets.runtime.arrays import Array, Floats
from xai_widgets.widgets.core.linked import TableSettings, drawn_rows
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import internal
from xai_widgets.widgets.core.spec import FilePlan, ViewSpec
from xai_widgets.widgets.core.table_view import TableView
from xai_widgets.widgets.messages.codec import pack, unpack
from xai_widgets.widgets.messages.fields import AveragedRows
from xai_widgets.widgets.messages.quantity import Quantity, quantity
from xai_widgets.widgets.output.scene import Scene
from xai_widgets.widgets.shap.feed import first_rows, without_noise

_COLUMNS = 12
_ROWS = 10_000
_ROWS_IN_FILE = 5_000


@dataclass(frozen=True, kw_only=True, eq=False)
class InteractionSettings(TableSettings):
    is_rounded: bool = internal(False)
    max_rows: int = internal(_ROWS)


@dataclass(frozen=True, kw_only=True, eq=False)
class InteractionMessage:
    """Absolute interaction values, as rows × the lower triangle of a matrix of `columns`.

    Each row is multiplied by its weight over the mean weight, so that the plain mean needs no weights.
    """

    columns: list[int]
    sizes: AveragedRows
    quantity: Quantity
    method: str


def interaction_stages(
    context: Context, settings: InteractionSettings, progress: Progress
) -> Iterator[InteractionMessage]:
    require_pairs(context)
    output = context.output_position(settings.output)
    rows = drawn_rows(context)[: settings.max_rows]
    columns = ranked_features(context, output)[:_COLUMNS]
    first, second = np.tril_indices(len(columns))
    cells = np.where(first == second, 1, 2)  # a pair's interaction is split evenly between its two cells

    def triangle(values: Floats) -> Floats:
        return without_noise(np.abs(values[:, first, second]) * cells)

    def compute(stage: slice, _earlier: list[Any]) -> tuple[Floats, ShapInteractions]:
        return summarised_pairs(context, rows[stage], output, triangle, columns)

    for parts in progress.in_stages(context, compute, total=len(rows), first=first_rows(context) // 2):
        sizes = np.concatenate([values for values, _ in parts])
        weights = context.rows.weights_of(rows[: len(sizes)])
        sizes = (sizes * (weights / weights.mean())[:, None]).astype(np.float32)
        result = parts[0][1]
        yield InteractionMessage(
            columns=columns.tolist(),
            sizes=pack(_three_digits(sizes) if settings.is_rounded else sizes, "float32"),
            quantity=quantity(context, output, result.scale),
            method=result.method_in_words,
        )


def _three_digits(sizes: Array) -> Array:
    """Rounds float32 numbers to ten bits after the leading one."""
    bits = (sizes.view(np.uint32) + 0x1000) & 0xFFFFE000
    return np.asarray(bits.view(np.float32))


def _file_plan(context: Context, settings: InteractionSettings) -> FilePlan[InteractionSettings]:
    """Only means are shown, so three digits of each value will do, and they compress far better."""
    return FilePlan(
        replace(
            settings, is_rounded=True, max_rows=_ROWS_IN_FILE if context.structure.has_quick_shap else 100
        )
    )


def _picture(ax: Axes, scene: Scene) -> Titles:
    message = scene.message
    sizes = np.zeros((len(message.columns),) * 2)
    sizes[np.tril_indices(len(sizes))] = unpack(message.sizes).mean(axis=0)
    title = pairs(ax, [scene.name(column) for column in message.columns], sizes, message.quantity.name)
    return Titles(title, f"{message.method} · {counted(message.sizes.shape[0], 'row')}")


INTERACTION = ViewSpec(
    module="interaction",
    settings=InteractionSettings,
    picture=_picture,
    message=InteractionMessage,
    stages=interaction_stages,
    file_plan=_file_plan,
    draws_rows=False,
)


class InteractionPlot(TableView[InteractionSettings], spec=INTERACTION):
    """How much each pair of columns does together, beyond what each does alone. Click a cell to open the pair.

    It shows mean absolute SHAP interaction values for the 12 most influential columns, on up to 10,000 rows
    or on the selected ones among them. It needs a model that adds up, or about ten columns at most.

    Parameters
    ----------
    explainer : Explainer
        Made by `explain`. All views of one explainer share its selection.
    output : class label or output name, optional
        The class or output that is explained. By default the explainer's.
    title : str, optional
        A heading of your own.

    Examples
    --------
    >>> import pandas as pd
    >>> import xai_widgets as xw
    >>> X = pd.DataFrame({"age": range(20, 100, 10), "dose": [1, 2, 3, 2, 1, 3, 2, 1]})
    >>> ex = xw.explain(lambda rows: rows.age * rows.dose, X)
    >>> xw.InteractionPlot(ex).wait()
    <InteractionPlot of Explainer of <lambda>: 8 rows, 2 columns>
    """
