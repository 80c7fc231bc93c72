"""A column's values against its SHAP values."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from xai_widgets.context.context import Context
from xai_widgets.figures.frame import Axes, Titles
from xai_widgets.methods.shap.summaries import (
    can_split_pairs,
    require_pairs,
    strongest_partners,
    summarised_pairs,
)
from xai_widgets.runtime.arrays import Floats
from xai_widgets.widgets.core.linked import TableSettings, drawn_rows, opening_feature
from xai_widgets.widgets.core.names import ColumnName
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import setting
from xai_widgets.widgets.core.spec import ViewSpec
from xai_widgets.widgets.messages.codec import Packed, pack
from xai_widgets.widgets.messages.fields import PerRow
from xai_widgets.widgets.output.scene import Scene
from xai_widgets.widgets.shap.feed import ShapView, fed_caption, fed_table, first_rows

_PARTNER_ROWS = 200
_PARTNER_COLUMNS = 100


@dataclass(frozen=True, kw_only=True, eq=False)
class DependenceSettings(TableSettings):
    feature: Hashable = setting(None, ColumnName(), positional=True)
    color: Hashable = setting(None, ColumnName())
    main_effect: bool = setting(False, recomputes=True)


@dataclass(frozen=True, kw_only=True, eq=False)
class DependenceMessage:
    """For each column, the one that it interacts with most or -1; and main effects, as rows × columns."""

    partners: list[int] | None
    """None where there are no interaction values. The browser then judges from the SHAP values."""
    splits: bool
    output: int
    main: PerRow[Packed | None] = None


def dependence_stages(
    context: Context, settings: DependenceSettings, progress: Progress
) -> Iterator[DependenceMessage]:
    output = context.output_position(settings.output)
    message = DependenceMessage(
        partners=_partners(context, output), splits=can_split_pairs(context), output=output
    )
    yield message
    if not settings.main_effect:
        return
    require_pairs(context)
    rows = drawn_rows(context)

    def main_effects(stage: slice, _earlier: list[Floats]) -> Floats:
        return summarised_pairs(context, rows[stage], output, lambda values: np.einsum("ijj->ij", values))[0]

    for parts in progress.in_stages(context, main_effects, total=len(rows), first=first_rows(context)):
        yield replace(message, main=pack(np.concatenate(parts), "float32"))


def _partners(context: Context, output: int) -> list[int] | None:
    if not can_split_pairs(context) or len(context.table.features) > _PARTNER_COLUMNS:
        return None
    return strongest_partners(context, output, min(_PARTNER_ROWS, 4 * first_rows(context)))


def _defaults(context: Context, settings: DependenceSettings) -> DependenceSettings:
    if settings.feature is not None:
        return settings
    return replace(settings, feature=opening_feature(context, settings))


def _picture(ax: Axes, scene: Scene) -> Titles:
    feature = scene.settings.feature
    column = None if feature is None else scene.source.table.feature_position(feature)
    return Titles(fed_table(scene).dependence(ax, column), fed_caption(scene))


DEPENDENCE = ViewSpec(
    module="dependence",
    settings=DependenceSettings,
    picture=_picture,
    message=DependenceMessage,
    stages=dependence_stages,
    defaults=_defaults,
    needs_model=False,
    feed="required",
)


class DependencePlot(ShapView[DependenceSettings], spec=DEPENDENCE):
    """What each value of a column does to the prediction. Drag a box to select rows.

    Parameters
    ----------
    explainer : Explainer
        Made by `explain`. All views of one explainer share its selection.
    feature : column name, optional
        The column on show. By default one of the most influential.
    color : column name, optional
        The column that colours the dots. By default the one that interacts most with `feature`.
    main_effect : bool, default=False
        Leave out the column's interactions with the others. This needs a model that adds up, or about ten
        columns at most.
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
    >>> xw.DependencePlot(ex, color="dose").wait().feature
    'age'
    """

    def _open(self, names: list[Hashable]) -> None:
        self.feature = names[0]
        self.color = names[1] if len(names) > 1 else None
