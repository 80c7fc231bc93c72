"""One small tree that imitates the model, in the table's own columns and categories."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xai_widgets.context.context import Context, cached
from xai_widgets.errors import check_count
from xai_widgets.methods.result import Result, counted, described
from xai_widgets.methods.rules.conditions import Coded, Condition, coded_columns, query_of
from xai_widgets.runtime.arrays import Array, Floats, Ints
from xai_widgets.runtime.work import checkpoint

MAX_DEPTH = 6
_FITTED_ROWS = 50_000
_FITTED_CELLS = 10_000_000
_QUERIED_ROWS = 5_000
_HELD_OUT = 0.25
_WORTH_A_SPLIT = 1e-4  # of the variance


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Surrogate(Result):
    fidelity: float
    """R² between the tree and the model, on rows that the tree was not fitted to."""
    rules: pd.DataFrame
    """A row per leaf: its ``query`` and ``text``, how many ``rows`` of X it holds, and its ``prediction``."""
    nodes: pd.DataFrame
    """Every node, parents first: ``depth``, ``condition``, ``rows``, ``prediction``, and its run of leaves."""
    leaves: Ints
    """Each row's leaf, as a position in `rules`."""
    n_fitted: int
    n_held_out: int

    def _details(self) -> list[str]:
        return [
            f"a tree fitted to the model on {counted(self.n_fitted, 'row')}",
            f"fidelity on {self.n_held_out:,} others",
        ]


@cached
def surrogate_tree(context: Context, output: int, max_depth: int) -> Surrogate:
    check_count("max_depth", max_depth, 1, MAX_DEPTH)
    table = context.table
    target = context.predictions(output)
    if len(table) < 8:
        raise ValueError(
            f"A surrogate tree needs at least 8 rows, to fit on some and test on others; X has {len(table)}."
        )
    cut = min(int(len(table) * (1 - _HELD_OUT)), _FITTED_ROWS, _FITTED_CELLS // table.frame.shape[1])
    fitted = np.sort(context.shuffled[:cut])
    held_out = context.shuffled[cut:]
    used = set(context.model.used_columns(table))  # a rule on any other column could only be a coincidence
    columns = [column for i, column in enumerate(coded_columns(context, fitted)) if i in used]
    goal = target[fitted]
    nodes: list[dict[str, Any]] = []
    rules: list[dict[str, Any]] = []
    leaves = np.empty(len(table), np.intp)

    def grow(path: tuple[Condition, ...], within: Array, members: Array) -> None:
        node = {"depth": len(path), "condition": path[-1].text if path else "all rows", "rows": len(members)}
        node |= {"prediction": goal[within].mean(), "first_leaf": len(rules)}
        nodes.append(node)
        split = _best_split(columns, within, goal) if len(path) < max_depth else None
        if split is None:
            leaves[members] = len(rules)
            query = query_of(path, table.take(slice(_QUERIED_ROWS))) if path else None
            text = " and ".join(condition.text for condition in path) or "all rows"
            rules.append(
                {"query": query, "text": text, "rows": len(members), "prediction": node["prediction"]}
            )
        else:
            for side in sorted(
                (split, split.opposite), key=lambda side: -goal[within[side.holds(fitted[within])]].mean()
            ):
                grow((*path, side), within[side.holds(fitted[within])], members[side.holds(members)])
        node["last_leaf"] = len(rules) - 1

    grow((), np.arange(cut), np.arange(len(table)))
    frame = pd.DataFrame(rules)
    missed = np.mean((frame.prediction.to_numpy()[leaves[held_out]] - target[held_out]) ** 2)
    spread = target[held_out].var()
    rounding = 1e-24 * np.mean(target**2)
    return Surrogate(
        fidelity=float(1 - missed / spread if spread > rounding else missed <= rounding),
        rules=frame,
        nodes=pd.DataFrame(nodes),
        leaves=leaves,
        n_fitted=cut,
        n_held_out=len(held_out),
        method="least squares",
        **described(context, output, "response"),
    )


def _best_split(columns: list[Coded], within: Array, goal: Floats) -> Condition | None:
    checkpoint()
    centred = goal - goal[within].mean()
    size = len(within)
    least = max(1, len(goal) // 200)
    worth = _WORTH_A_SPLIT * goal.var() * len(goal) + 1e-24 * (goal**2).sum()

    def explained(counts: Floats, sums: Floats) -> Floats:
        return np.where(
            np.minimum(counts, size - counts) >= least, sums**2 * size / (counts * (size - counts)), 0
        )

    gain, condition = max(
        (column.best(within, centred, explained, worth / 10) for column in columns),
        key=lambda found: found[0],
    )
    return condition if gain > worth else None
