"""One small tree that imitates the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import traitlets

from xai_widgets.context.context import Context
from xai_widgets.figures import prose
from xai_widgets.figures.frame import Axes, Titles
from xai_widgets.methods.rules.surrogate import MAX_DEPTH, surrogate_tree
from xai_widgets.widgets.core.linked import TableSettings, drawn_rows
from xai_widgets.widgets.core.progress import Progress
from xai_widgets.widgets.core.settings import setting
from xai_widgets.widgets.core.spec import FilePlan, ViewSpec
from xai_widgets.widgets.core.table_view import TableView
from xai_widgets.widgets.messages.codec import pack, text
from xai_widgets.widgets.messages.encoding import visible_columns
from xai_widgets.widgets.messages.fields import ColumnData, CountedRows, Key
from xai_widgets.widgets.messages.quantity import Quantity, quantity, reworded
from xai_widgets.widgets.output.scene import Scene

_FEWEST_ROWS = 100


@dataclass(frozen=True, kw_only=True, eq=False)
class SurrogateSettings(TableSettings):
    max_depth: int = setting(3, traitlets.Int(min=1, max=MAX_DEPTH), recomputes=True)


@dataclass(frozen=True, kw_only=True, eq=False)
class TreeNode:
    """A node, with the run of leaves under it."""

    depth: int
    condition: str
    rows: float
    prediction: float
    first_leaf: Annotated[int, Key("first_leaf")]
    last_leaf: Annotated[int, Key("last_leaf")]


@dataclass(frozen=True, kw_only=True, eq=False)
class SurrogateMessage:
    """The tree's nodes, parents first, and each drawn row's leaf."""

    nodes: ColumnData[list[TreeNode]]
    leaves: CountedRows
    fidelity: float
    quantity: Quantity
    caption: str


def surrogate_stages(
    context: Context, settings: SurrogateSettings, progress: Progress
) -> Iterator[SurrogateMessage]:
    for share in progress.in_rounds(context, len(context.table)):
        count = None if share == 1 else max(_FEWEST_ROWS, int(share * len(context.table)))
        yield _message(context, settings, count)


def _message(context: Context, settings: SurrogateSettings, most_predictions: int | None) -> SurrogateMessage:
    output = context.output_position(settings.output)
    tree = surrogate_tree(context, output, settings.max_depth, most_predictions, context.table.wording)
    nodes = [
        TreeNode(
            depth=node.depth,
            condition=text(node.condition),
            rows=node.rows,
            prediction=node.prediction,
            first_leaf=node.first_leaf,
            last_leaf=node.last_leaf,
        )
        for node in tree.nodes.itertuples()
    ]
    splittable = visible_columns(context, settings.linked.used, chosen=())
    return SurrogateMessage(
        nodes=ColumnData(splittable, nodes),
        leaves=pack(tree.leaves[drawn_rows(context)], "uint8"),
        fidelity=tree.fidelity,
        quantity=quantity(context, output, "response"),
        caption=reworded(context, output, tree.caption),
    )


def _file_plan(context: Context, settings: SurrogateSettings) -> FilePlan[SurrogateSettings]:
    return FilePlan(settings, adjustable="max_depth", alternatives=range(1, MAX_DEPTH + 1))


def _picture(ax: Axes, scene: Scene) -> Titles:
    message = scene.message
    prose.tree(ax, scene.open(message.nodes), message.quantity.name, message.quantity.units)
    return Titles(f"These rules reproduce {message.fidelity:.0%} of the model's variation", message.caption)


SURROGATE = ViewSpec(
    module="surrogate-tree",
    settings=SurrogateSettings,
    picture=_picture,
    message=SurrogateMessage,
    stages=surrogate_stages,
    file_plan=_file_plan,
    draws_rows=False,
)


class SurrogateTree(TableView[SurrogateSettings], spec=SURROGATE):
    """The model as a few plain rules, and how faithful they are. Click a node to select its rows.

    Parameters
    ----------
    explainer : Explainer
        Made by `explain`, with at least 8 rows.
    max_depth : int, default=3
        The most conditions in a rule, from 1 to 6.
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
    >>> xw.SurrogateTree(ex, max_depth=2).wait()
    <SurrogateTree of Explainer of <lambda>: 8 rows, 2 columns>
    """
